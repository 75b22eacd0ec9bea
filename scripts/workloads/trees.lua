local function tree(d) if d==0 then return {} end return {tree(d-1),tree(d-1)} end
local function count(t) if t[1] then return 1+count(t[1])+count(t[2]) end return 1 end
local depth=tonumber(arg[1])
local keep=tree(depth) local n=0
for i=1,100 do n=n+count(tree(depth-3)) end
print(n,count(keep))

-- Expands nested templates, recursing through gsub, pcall and sort, so that few stacks are alike.
local function expand(depth)
    if depth == 0 then return tostring(math.random(1e6)) end
    local way = math.random(3)
    if way == 1 then
        return (("<a>"):gsub("a", function() return expand(depth - 1) .. expand(depth // 10) end))
    elseif way == 2 then
        return select(2, pcall(expand, depth - 1)):sub(1, 40) .. depth
    end
    local found
    table.sort({{1}, {2}}, function(a, b) found = found or expand(depth - 1); return a[1] < b[1] end)
    return found
end

math.randomseed(1)
local total = 0
for _ = 1, tonumber(arg[1]) do total = total + #expand(40) end
print(total)

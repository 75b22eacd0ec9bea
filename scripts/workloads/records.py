import json
import re
import sys

rows = [{"id": i, "name": f"user{i}", "tags": [str(i % 7), str(i % 11)], "score": i / 3}
        for i in range(int(sys.argv[1]))]
for _ in range(3):
    back = json.loads(json.dumps(rows))
    words: dict[str, int] = {}
    for row in back:
        for word in re.findall(r"[a-z]+|\d", row["name"]):
            words[word] = words.get(word, 0) + 1
print(len(back), len(words))

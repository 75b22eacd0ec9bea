[range($rows) | {id: ., k: "key\(. % 1000)", v: [., .+1]}]
| group_by(.k) | map({k: .[0].k, n: length}) | length

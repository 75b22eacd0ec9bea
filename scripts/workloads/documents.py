"""Writes catalog.xml and catalog.json, each with as many entries as the argument says."""
import json
import sys
from pathlib import Path

entries = [{"id": f"item-{i}", "title": f"Part {i * 7919 % 10007} & its case", "stock": i % 97,
            "tags": [f"tag{i % 13}", f"shelf \"{i % 211}\""]} for i in range(int(sys.argv[1]))]
Path("catalog.json").write_text(json.dumps(entries))
Path("catalog.xml").write_text("<catalog>" + "".join(
    f'<entry id="item-{i}" stock="{i % 97}"><title>Part {i * 7919 % 10007} &amp; its case</title>'
    f"<tag>tag{i % 13}</tag><tag>shelf {i % 211}</tag></entry>\n"
    for i in range(len(entries))) + "</catalog>")

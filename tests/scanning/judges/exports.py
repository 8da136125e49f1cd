import json
from pathlib import Path


def export(**users):
    """Writes a mem0 export. Each user's memories are given oldest first, and get the ids USER0, USER1 and so on."""
    rows = [
        {"id": f"{user}{number}", "memory": text, "user_id": user, "created_at": f"{2000 + number}-01-01T00:00:00Z"}
        for user, texts in users.items()
        for number, text in enumerate(texts)
    ]
    Path("export.json").write_text(json.dumps({"results": rows[::-1]}, indent=1), "utf-8")
    return "export.json"


def clashing(done):
    return sorted(tuple(row["ids"]) for row in done.rows if row["type"] == "contradiction")

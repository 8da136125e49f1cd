"""Make a small git repository whose memory has gone stale: python sample_traces/repository.py NEW_FOLDER

A scan proves its findings from history, which a folder of plain files does not have. Everything here is made up.
"""

import argparse
import os
import subprocess
from pathlib import Path

CLAUDE = """\
# Shop

- Tax rates are in `src/tax.js`.
- Round every amount with `roundCents`.
- Run `npm run e2e` before a release.
- Always squash-merge pull requests.
"""
RATES = "export const RATES = { DE: 0.19, FR: 0.2 };\n"
HISTORY = {
    ("2026-01-12", "Start the shop"): {
        "CLAUDE.md": CLAUDE,
        "package.json": '{"scripts": {"test": "vitest", "e2e": "playwright test"}}\n',
        "src/tax.js": RATES,
        "src/money.js": "export const roundCents = (amount) => Math.round(amount * 100) / 100;\n",
    },
    ("2026-03-02", "Group the billing code"): {"src/tax.js": None, "src/billing/tax.js": RATES},
    ("2026-04-20", "Keep amounts in cents"): {"src/money.js": "export const toCents = (euros) => euros * 100;\n"},
    ("2026-05-18", "Run browser tests in CI only"): {"package.json": '{"scripts": {"test": "vitest"}}\n'},
    ("2026-06-08", "Add rules for Codex"): {"AGENTS.md": "# Shop\n\n- Never squash-merge pull requests.\n"},
}
"""For each commit's date and subject, the files that it writes or removes."""


def git(folder: Path, day: str, *arguments: str) -> None:
    """Run git with a fixed author and time and nobody's settings, so that the hashes are the same everywhere."""
    signature = {"NAME": "Sample", "EMAIL": "sample@example.com", "DATE": f"{day}T12:00:00Z"}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {f"GIT_{who}_{field}": text for who in ("AUTHOR", "COMMITTER") for field, text in signature.items()}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *arguments], cwd=folder, env=environment, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Make a repository whose memory has gone stale.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} exists. Name a new folder.")
    for (day, subject), files in HISTORY.items():
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                (folder / name).unlink()
            else:
                (folder / name).write_bytes(text.encode())
        git(folder, day, "init", "--quiet")
        git(folder, day, "add", "--all")
        git(folder, day, "commit", "--quiet", "--message", subject)


if __name__ == "__main__":
    main()

"""Write the stored verdicts into README.md. ``make figures`` runs this last."""

import sys
from pathlib import Path

from voxspace.batch import stored

if __name__ == "__main__":
    if not stored.load():
        sys.exit(f"There are no stored results in {stored.folder()}. Run make figures.")
    readme = Path(__file__).resolve().parents[1] / "README.md"
    readme.write_text(stored.with_readme_table(readme.read_text(encoding="utf-8")), encoding="utf-8")

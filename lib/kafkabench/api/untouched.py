"""What the analysis notebooks that ship would save, for a paper whose own have not been run.

That is so for `Whitepaper(results)`, and for the notebooks of the first release, which saved
nothing. Running the notebooks' own cells keeps the library from holding a second copy of them.
"""

import json

from kafkabench.analysis.dataset import Dataset
from kafkabench.api.draft import Draft
from kafkabench.places import bundled
from kafkabench.report.charts.canvas import styled
from kafkabench.report.exhibits import Exhibit

OPENING_TAG = "opens-draft"  # of the cell that is passed over, since the draft is handed in


def untouched_exhibits(notebook: str, data: Dataset) -> list[Exhibit]:
    """Run a notebook's cells in this process, on these trials, and return what they save."""
    path = bundled(f"notebooks/analysis/{notebook}.ipynb")
    draft = Draft(notebook, data, shelf=None)
    variables = {"paper": draft}
    with styled():
        for cell in json.loads(path.read_bytes())["cells"]:  # nbformat takes a second to import
            if cell["cell_type"] == "code" and OPENING_TAG not in cell["metadata"].get("tags", []):
                exec(compile("".join(cell["source"]), str(path), "exec"), variables)
    return list(draft._exhibits.values())

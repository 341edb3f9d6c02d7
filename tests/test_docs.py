"""The manual's Python examples, in order, in a campaign's folder that holds one assessed structure."""

import re

import pytest
from helpers import ROOT, perovskite

from kilnflow.launch import api


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", ["commands.md", "results.md", "extending.md", "training.md"])
def test_examples_run(page, mongo_uri, one_core, request):
    if page == "training.md":
        request.getfixturevalue("shared")  # for the element vectors
    api.init(mongo_uri)
    api.assess(perovskite(), reference="bundled")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {"__name__": __name__})


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"

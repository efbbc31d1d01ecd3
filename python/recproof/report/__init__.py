"""Reports: one offline HTML file for each result."""

from importlib import import_module

from recproof.experiments.results import Result


def render(result: Result) -> str:
    """The page that the experiment's own module builds: `report/mc_gsa.py` has `page(result)` for "mc-gsa"."""
    return import_module(f"{__name__}.{result.manifest['experiment'].replace('-', '_')}").page(result).html()

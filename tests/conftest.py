import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import Phase, settings
from hypothesis.internal.conjecture import providers

import hes
from hes.cli import main

# Generated bases come from one seed each, so shrinking them takes minutes and gains nothing.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("seeded")
# Hypothesis also draws on constants in whatever modules are imported, so examples would vary with the order of tests.
providers._get_local_constants = providers.Constants

KNOWLEDGE = Path(__file__).parent.parent / "knowledge"
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="On Windows, symbolic links need special rights.")


@pytest.fixture(scope="session")
def heart_rules():
    return KNOWLEDGE / "heart" / "heart.rules"


@pytest.fixture(scope="session")
def heart_votes(heart_rules, tmp_path_factory):
    """The heart base without its decisive rule and its test, so that any vote may change."""
    lines = heart_rules.read_text("utf-8").partition("\nTEST")[0].splitlines(keepends=True)
    path = tmp_path_factory.mktemp("votes") / "heart.rules"
    path.write_text("".join(each for each in lines if not each.startswith("DECISIVE")), "utf-8")
    return path


@pytest.fixture(scope="session")
def heart_cases():
    return KNOWLEDGE / "heart" / "cases.csv"


@pytest.fixture(scope="session")
def heart_refined(heart_rules, heart_cases):
    return hes.refine(hes.load(heart_rules), heart_cases)


@pytest.fixture(scope="session")
def cli():
    """Run `hes` with these arguments, and check its exit status. A traceback fails the test."""

    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, [str(each) for each in arguments], input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def tiny_backbone(tmp_path, request):
    """A folder with a small untrained model, saved with a classifier's head as on the hub. It needs no download."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    kind = getattr(request, "param", "ResNet")
    sizes = {
        "ResNet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
        "ViT": {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32},
    }
    config = getattr(transformers, f"{kind}Config")(**sizes[kind])
    getattr(transformers, f"{kind}ForImageClassification")(config).save_pretrained(tmp_path / "tiny")
    return tmp_path / "tiny"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed.")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)

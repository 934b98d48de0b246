"""The public names: what they load, and how they are documented."""

import inspect
import re
import subprocess
import sys

import pytest

import surrogate_uq as suq


def loaded_by(code):
    script = f"import sys, surrogate_uq as suq\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_importing_the_package_loads_no_numerical_library():
    assert not loaded_by("dir(suq), suq.__version__") & {"numpy", "scipy", "pandas"}


def test_making_distributions_loads_no_heavy_library():
    loaded = loaded_by(
        "laws = {'a': suq.normal(mean=0, std=1), 'b': suq.observed([1.5, 2, 4], 'empirical'),"
        " 'c': suq.Categorical({'x': 1.0})}\n"
        "suq.Inputs(laws, {('a', 'b'): 0.5}).sample(4), suq.Interval(0, 1)"
    )
    assert "scipy" in loaded
    assert not loaded & {"numba", "jinja2", "sklearn", "matplotlib"}


def test_every_public_name_loads_and_no_other():
    assert all(getattr(suq, name).__name__ == name for name in suq.__all__)
    with pytest.raises(AttributeError, match="no_such_name"):
        _ = suq.no_such_name


def section(function, title):
    """The unindented lines of a numpydoc section."""
    found = re.search(
        rf"^{title}\n-+\n(.*?)(?=^\w+\n-+$|\Z)", inspect.getdoc(function), re.M | re.S
    )
    return re.findall(r"^\S.*", found[1], re.M) if found else []


@pytest.mark.parametrize("name", [n for n in suq.__all__ if inspect.isfunction(getattr(suq, n))])
def test_a_function_documents_its_parameters_and_what_it_returns(name):
    function = getattr(suq, name)
    signature = inspect.signature(function)
    heads = [line.partition(" : ")[0] for line in section(function, "Parameters")]
    assert set(re.findall(r"\w+", " ".join(heads))) == set(signature.parameters)
    assert bool(section(function, "Returns")) == (signature.return_annotation is not None)

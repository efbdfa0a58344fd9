"""The package as a stranger gets it."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
import tomllib

import jsonschema
import nbformat
import pytest
import yaml

import kafkabench
from helpers import ROOT, quickly, write
from kafkabench.cluster.artifacts import program
from kafkabench.study.json_schema import json_schema


def test_environment_yml_and_pyproject_agree():
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    conda = {
        name.replace("-base", "")
        for item in listed
        for name in (item["pip"] if isinstance(item, dict) else [item])
    }
    programs = {name for name in conda if re.match(r"(python|openjdk|maven|openssh|pip)\b", name)}
    assert conda - programs == set(
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("notebooks/**/*.ipynb")), ids=lambda path: path.stem
)
def test_notebooks_are_protocols_without_outputs(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    code = "\n".join(cell.source for cell in cells)
    assert not [cell for cell in cells if cell.outputs]
    assert len(cells) <= 14
    assert not re.search(r"(?m)^\s*class |set_option|kafkabench\.\w|\._\w", code)
    assert set(re.findall(r"\bkb\.(\w+)", code)) <= set(kafkabench.__all__)
    assert set(re.findall(r"\bsteps\.(\w+)", code)) <= set(kafkabench.steps.__all__)


@pytest.mark.parametrize("name", ["Results", "Scan", "Cluster", "Whitepaper", "Draft", "steps"])
def test_the_docs_list_every_public_member_and_each_has_a_docstring(name):
    """A member counts only in its owner's own section, and not wherever the word happens to be."""
    owner = getattr(kafkabench, name)
    members = {each for each in getattr(owner, "__all__", dir(owner)) if not each.startswith("_")}
    section = (ROOT / "docs/python.md").read_text().split(f"## `{name}`")[1].split("\n## ")[0]
    listed = re.findall(r"(?m)^\| (`.*?) \|", section)
    assert members == set(re.findall(r"`(\w+)[`(]", " ".join(listed)))
    assert [each for each in members if not getattr(owner, each).__doc__] == []


@pytest.mark.slow
def test_the_shipped_json_schema_is_current_and_takes_every_shipped_study():
    assert json.loads((ROOT / "params/study.schema.json").read_text()) == json_schema()
    for path in ROOT.glob("params/**/*.yml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(
            {"workloads": [{"name": "w", "topic": {"partitons": 1}}]}, json_schema()
        )


def test_version():
    assert (
        quickly("--version").stdout.strip()
        == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    )


def test_help_imports_nothing_heavy():
    code = "import sys, kafkabench.cli; print({'pandas', 'pydantic', 'boto3'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "set()\n"
    )


@pytest.mark.parametrize("way", [pytest.param("wheel", marks=pytest.mark.kafka), "git"])
@pytest.mark.slow
def test_installed_outside_the_checkout(work, way):
    def sh(*argv, **options):
        done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    source = work / "source"
    for name in ("lib", "notebooks", "params", "data/prices", "data/published"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if way == "git":
        for step in (
            "init",
            "add .",
            "-c user.name=test -c user.email=test@example.com commit -m test",
        ):
            sh("git", "-C", source, *step.split())
        wanted = f"git+{source.as_uri()}"
    else:
        sh(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", "dist", source)
        (wanted,) = work.glob("dist/*.whl")
    sh(sys.executable, "-m", "venv", "--without-pip", "env")
    sh(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-deps", wanted)
    shutil.rmtree(source)
    # The dependencies are borrowed. A folder named in a .pth file is not searched for more, so the
    # checkout stays out.
    write(
        next(work.glob("env/lib/python*/site-packages")) / "borrowed.pth", site.getsitepackages()[0]
    )
    assert str(work) in sh(
        "env/bin/python", "-c", "import kafkabench; print(kafkabench.__file__)", env={}
    )
    environment = os.environ | {"PYTHONPATH": "", "JAVA_HOME": str(program("javac").parents[1])}
    sh("env/bin/kafkabench", "init", "work", env=environment)
    assert (work / "work/notebooks/analysis/whitepaper.ipynb").exists()
    if way == "git":  # the same files as the wheel's, which is the one that starts a broker
        installed = next(work.glob("env/lib/python*/site-packages/kafkabench"))
        for pattern in ("*.java", "*.sh", "*.csv"):
            shipped = {path.name for path in (ROOT / "lib").rglob(pattern)}
            assert shipped <= {path.name for path in installed.rglob(pattern)}
        return
    short = ["--set", "workloads=[{name: w, records: 1000, warmup: none}]"]
    sh(work / "env/bin/kafkabench", "run", "params/smoke.yml", *short, cwd="work", env=environment)
    assert "records/s" in next(work.glob("work/reports/*/whitepaper.html")).read_text()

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
from ruamel.yaml import YAML

import kafkabench
from helpers import ROOT, quickly, write
from kafkabench.cluster.supply import program
from kafkabench.study.json_schema import json_schema


def test_environment_yml_and_pyproject_agree():
    listed = YAML(typ="safe").load(ROOT / "environment.yml")["dependencies"]
    conda = {
        name.replace("-base", "") for item in listed for name in (item["pip"] if isinstance(item, dict) else [item])
    }
    programs = {name for name in conda if re.match(r"(python|openjdk|maven|openssh|pip)\b", name)}
    assert conda - programs == set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/**/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_protocols_without_outputs(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert not [cell for cell in cells if cell.outputs or re.search(r"^\s*(def|class) ", cell.source, re.MULTILINE)]
    assert set(re.findall(r"\bkb\.(\w+)", "".join(cell.source for cell in cells))) <= set(kafkabench.__all__)


@pytest.mark.parametrize("name", ["Results", "Cluster", "Whitepaper"])
def test_the_docs_list_every_public_member(name):
    documented = set(re.findall(r"[`.](\w+)[`(,\n]", (ROOT / "docs/first-study.md").read_text()))
    members = {member for member in dir(getattr(kafkabench, name)) if not member.startswith("_")}
    assert members - documented == set()


def test_the_shipped_json_schema_is_current_and_takes_every_shipped_study():
    assert json.loads((ROOT / "params/study.schema.json").read_text()) == json_schema()
    for path in ROOT.glob("params/*.yml"):
        jsonschema.validate(YAML(typ="safe").load(path), json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"workloads": [{"name": "w", "topic": {"partitons": 1}}]}, json_schema())


def test_version():
    assert (
        quickly("--version").stdout.strip()
        == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    )


def test_help_imports_nothing_heavy():
    code = "import sys, kafkabench.cli; print({'pandas', 'pydantic', 'boto3'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.kafka
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_outside_the_checkout(work, way):
    def sh(*argv, **options):
        done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    source = work / "source"
    for name in ("lib", "notebooks", "params", "data/published"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if way == "git":
        for step in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
            sh("git", "-C", source, *step.split())
        wanted = f"git+{source.as_uri()}"
    else:
        sh(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", "dist", source)
        (wanted,) = work.glob("dist/*.whl")
    sh(sys.executable, "-m", "venv", "--without-pip", "env")
    sh(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-deps", wanted)
    shutil.rmtree(source)
    # The dependencies are borrowed. A folder named in a .pth file is not searched for more, so the checkout stays out.
    write(next(work.glob("env/lib/python*/site-packages")) / "borrowed.pth", site.getsitepackages()[0])
    assert str(work) in sh("env/bin/python", "-c", "import kafkabench; print(kafkabench.__file__)", env={})
    environment = os.environ | {"PYTHONPATH": "", "JAVA_HOME": str(program("javac").parents[1])}
    sh("env/bin/kafkabench", "init", "work", env=environment)
    assert (work / "work/notebooks/analysis/whitepaper.ipynb").exists()
    short = ["--set", "workloads=[{name: w, records: 1000, warmup: none}]"]
    sh(work / "env/bin/kafkabench", "run", "params/smoke.yml", *short, cwd="work", env=environment)
    assert "records/s" in next(work.glob("work/reports/*/whitepaper.html")).read_text()

"""Reading of the bundled files that describe clouds and their prices."""

import csv
import tomllib
from functools import cache
from typing import Any

from kafkabench.places import bundled

EC2_TYPES = "published/ec2-instances.csv"  # also has their prices in one region
EC2_CLOUD = "aws"


def rows_of(name: str) -> list[dict[str, str]]:
    """Return the rows of a CSV file under data/."""
    with bundled(f"data/{name}").open() as file:
        return list(csv.DictReader(file))


@cache
def facts() -> dict[str, Any]:
    """Return the contents of clouds.toml."""
    return tomllib.loads(bundled("data/prices/clouds.toml").read_text())

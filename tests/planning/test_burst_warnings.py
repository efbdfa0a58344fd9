"""The warnings of `plan` about trials that are too short."""

import pytest

from helpers import quickly, write


@pytest.mark.parametrize(("volume", "is_warned"), [("disk", True), ("ram", False)])
def test_the_page_cache_warning_follows_the_workloads_volume(work, volume, is_warned):
    write("study.yml", f"""
        cluster:
          instance_type: m7g.xlarge
          volumes: [{{name: ram, kind: tmpfs}}, {{name: disk}}]
        workloads: [{{name: w, duration: 5s, volume: {volume}}}]
    """)  # fmt: skip
    assert ("page cache" in quickly("plan", "study.yml").stdout) == is_warned

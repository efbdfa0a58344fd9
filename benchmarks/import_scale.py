"""Importing 1,000 logs, one of 200 MB and a table of 5,000 rows, and the time that --help takes.

Name a commit to measure it beside this checkout.
"""

from measuring import ROOT, scratch, timed, trees

TIMES = 3
*progress, summary = (
    (ROOT / "tests/fixtures/tool-output/producer-clean-4.4.0.stdout").read_text().splitlines(True)
)

with scratch() as folder, trees() as versions:
    (folder / "logs").mkdir()
    for number in range(1000):
        (folder / f"logs/{number}.log").write_text(
            "".join(progress * 30) + summary.replace("600000", f"{10**8 + number}")
        )
    with (folder / "long.log").open("w") as file:
        file.writelines(progress * (200_000_000 // len("".join(progress))))
        file.write(summary.replace("600000", f"{10**13}"))
    rows = (f"c{n % 10},{n % 7},{100_000 + n}.5,{n % 50}.25\n" for n in range(5000))
    (folder / "table.csv").write_text("candidate,cluster,records_per_s,p99_ms\n" + "".join(rows))

    for what in ("logs", "long.log", "table.csv"):
        results = {name: [] for name in versions}
        for attempt in range(TIMES):
            for place, (name, tree) in enumerate(versions.items()):
                out = folder / f"{what}-{place}-{attempt}"
                results[name].append(timed("import", folder / what, "--out", out, tree=tree))
        for name, times in results.items():
            print("{}, {}: {:.1f} s, {:.0f} MB".format(what, name, *min(times)), flush=True)
print(f"--help: {min(timed('--help')[0] for _ in range(5)):.2f} s")

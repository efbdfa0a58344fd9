"""Importing 1,000 logs, importing one of 200 MB, and the time that --help takes."""

from measuring import ROOT, scratch, timed

*progress, summary = (ROOT / "tests/fixtures/tool-output/producer-clean-4.4.0.stdout").read_text().splitlines(True)

with scratch() as folder:
    (folder / "logs").mkdir()
    for number in range(1000):
        (folder / f"logs/{number}.log").write_text(
            "".join(progress * 30) + summary.replace("600000", f"{10**8 + number}")
        )
    print("1,000 logs: {:.1f} s, {:.0f} MB".format(*timed("import", folder / "logs", "--out", folder / "many")))
    with (folder / "long.log").open("w") as file:
        file.writelines(progress * (200_000_000 // len("".join(progress))))
        file.write(summary.replace("600000", f"{10**13}"))
    print(
        "a log of 200 MB: {:.1f} s, {:.0f} MB".format(*timed("import", folder / "long.log", "--out", folder / "long"))
    )
print(f"--help: {min(timed('--help')[0] for _ in range(5)):.2f} s")

"""How often intervals hold, races decide and gates pass, in seeded simulations of known truths."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
import simulations as sim

EXPERIMENTS, RACES = 1000, 200
NORMAL = sim.normal_noise(0.03)
NOISES = {"normal, 3%": NORMAL} | {name: sim.azure_noise(name) for name in sim.AZURE}


def main() -> None:
    print(
        "| Noise | Hold | Narrower | Hold, paired | Narrower | Decided | Wrong | Clusters | Gate |"
    )
    for name, noise in NOISES.items():
        cells = []
        for same_clusters in (False, True):
            found = sim.comparisons(EXPERIMENTS, noise, same_clusters)
            cells += [f"{found.all_hold:.1%}", f"{1 - found.reach / found.reach_unborrowed:.0%}"]
        race = sim.races(RACES, sim.spread_over(12, 60), noise)
        cells += [f"{race.decided:.0%}", f"{race.wrong:.1%}", f"{race.clusters:.0f}"]
        cells.append(f"{sim.gate_passes(EXPERIMENTS, 3.1, noise):.1%}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    close = sim.races(RACES, sim.spread_over(6, 3.1, 3.1), NORMAL)
    print(f"A wrong winner, with five others 3.1% behind: {close.wrong:.1%}")
    print(f"A raced gate passes: {sim.gate_passes(RACES, 3.1, NORMAL, most=10):.1%}")
    compared, alone = sim.searches_hold(EXPERIMENTS, 0.005)
    print(f"Searches at 0.5% noise hold: {compared:.1%} compared, {alone:.1%} alone")


main()

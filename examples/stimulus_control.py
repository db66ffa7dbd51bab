"""Peak shift and the intensity effect, in 1000 networks under each of two learning rules.

A qualitative reproduction of Ghirlanda and Enquist (1998). The design, a page of code on
`widrow.Population`, is in `widrow.stimulus_control`.
"""

import numpy as np
from widrow import stimulus_control

for rule, solver in (("back-propagation", "sgd"), ("evolution", "evolve")):
    found = stimulus_control.run(solver, size=1000, random_state=1)
    print(f"\n{rule}\n  training            peak position   peak height")
    stages = {"S+ alone": found.by_position}
    stages |= {f"with S- at +{distance}": curves for distance, curves in found.shifted.items()}
    for stage, curves in stages.items():
        peaks = found.positions[curves.argmax(axis=1)]
        height = curves.max(axis=1).mean()
        print(f"  {stage:20}{peaks.mean():+.2f} +- {peaks.std():.2f}   {height:.3f}")
    rising = (np.diff(found.by_intensity) > 0).all(axis=1).sum()
    print(f"  the response rises with intensity in {rising} networks, past the trained 0.8:")
    print("  " + " ".join(f"{value:.2f}" for value in found.by_intensity.mean(axis=0)[::2]))

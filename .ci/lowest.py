"""After the demo: what the oldest dependencies are most likely to break, a save and load and a NUTS fit."""

import bayesfdr as bf

result = bf.load("bayesfdr-demo/result.nc")
bf.save(result, "again.nc")
assert bf.table(bf.load("again.nc")).equals(bf.table(result))

posterior = bf.fit(bf.models.cao(bf.simulate.paper()), sampler="nuts", max_rhat=1.05, min_ess=100)
assert posterior["sample_stats"].attrs["sampler"] == "NUTS"

"""From marginal likelihoods to the posterior, the scores and the effects."""

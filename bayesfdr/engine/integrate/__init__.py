"""Each gene's marginal likelihood, by quadrature or by nested MCMC."""

"""The working model: a linear model for each gene, with priors on variances and effects learned across genes.

It needs no PyMC model. Normalisation, null data, the classical statistics and the raw fold changes rest on it.
Values are log2, as (gene, sample) with NaN for a missing value.
"""

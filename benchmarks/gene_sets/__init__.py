"""Gene sets on real noise, beside camera, fry and a preranked test."""

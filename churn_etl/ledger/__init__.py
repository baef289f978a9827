"""What every business has in common: each customer's spells, MRR and bills."""

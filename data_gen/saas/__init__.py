"""A synthetic software business.

Risk depends on the first plan and the channel. Industry, owner, size, add-ons, refunds and a
login's minutes have no effect. `spells` and `activity` draw how customers fade and leave.
"""

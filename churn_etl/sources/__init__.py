"""A place and a format become a DataFrame with conformed columns."""

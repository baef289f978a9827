"""`churn-etl init`: drafts a churn.toml from the files in a folder, and asks what it does not know.

- `find_tables` reads the first rows of each file, into the classes of `samples`.
- `billing_systems` recognises a known billing system's export by its headers.
- Otherwise `sections` gives each table a section, from the names that `words` and `column_roles`
  know. `reshaping` writes a query if the rows are not yet periods, and `subscriptions` gives the
  roles, with the help of `amounts`, `billing_terms`, `end_dates` and `statuses`.
- `unexplained_columns` makes one question of the columns that are left over.
- `prompts` puts the questions in a terminal. Elsewhere they stay in the `draft` as blanks.
- `as_of` predicts whether a run would have to ask for the as-of date.
- `toml_text` writes the draft as TOML, and `trial_run` runs it through the ledger.
"""

"""Decides whether the checks' findings stop the run, and what the next run needs to know of them.

The *delivery* is this run's input. A *finding* is a sign that it, or the scores, may be wrong, such
as a week with no charges. A finding is held in an `Anomaly`, whose `text` is for the user.
It stops the run unless the user *accepts* it, or it is a *notice*: one that only warns.

`previous` is the last run's manifest, which remembers what was accepted and the monthly figures
that were published. The check `restated` compares this run's past months with those figures, unless
the *rules* have changed: the settings that `_money_rules` lists.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from churn_etl.anomalies import (
    AcceptedFindings,
    Anomaly,
    Inspection,
    inspect,
    is_accepted,
    monthly_figures,
    read_figures,
    restatements,
)
from churn_etl.anomalies.mrr_mismatch import mismatch
from churn_etl.anomalies.restated_figures import FIGURES
from churn_etl.config.acceptance import OF_SCORES
from churn_etl.config.model import SourceConfig, Sql
from churn_etl.config.options import Options
from churn_etl.errors import FindingsError
from churn_etl.outputs.audit import RECONCILE, audit_of, reconciliation_of
from churn_etl.outputs.output import RunContext, computed_once
from churn_etl.outputs.retention import retention_of
from churn_etl.outputs.review import review_findings
from churn_etl.outputs.scores import scores_of
from churn_etl.report.audit import restated_customers, restatement_sentences
from churn_etl.scoring.records import Finding

Manifest = Mapping[str, Any]

# Keys of the manifest: the rules that gave the published figures, and what was accepted.
_RULES, _MEMORY = "closed_figures_rules", "remembered_findings"
_NOT_COMPARED = (
    "The check restated was skipped, so the figures were not compared with the last result"
)


@dataclass(frozen=True)
class CheckResults:
    """The outcome of checks that did not stop the run."""

    notices: Sequence[Anomaly] = ()
    # The findings that --accept, churn.toml or an earlier run accepted.
    accepted: Sequence[Anomaly] = ()
    # Why this run was not compared, or not fully, with the figures that were published.
    skipped: str | None = None

    @property
    def warnings(self) -> list[str]:
        return [*(notice.message for notice in self.notices), *filter(None, [self.skipped])]


def judge(context: RunContext, previous: Manifest) -> CheckResults:
    """Runs every check that applies. Raises at the findings that were not accepted.

    The checks read the *ledger*, which is each customer's history. A run that needs none makes no
    checks. The result says so if this run's figures could not be compared with the last run's.
    """
    skipped = _why_not_compared(context.options, previous)
    if not context.options.needs_ledger:
        return CheckResults(skipped=skipped)
    findings = _of_delivery(context, previous)
    if context.options.review is not None:
        findings += _converted(review_findings(context))
    if "scores" in context.options.outputs:
        findings += _converted(scores_of(context).findings)
    results = _require_accepted(findings, context.options, previous)
    return CheckResults(results.notices, results.accepted, skipped or audit_of(context).warning)


def judge_input(context: RunContext, previous: Manifest) -> CheckResults:
    """Runs only the checks of the input, which need no model and so can stop a run early."""
    return _require_accepted(_of_delivery(context, previous), context.options, previous)


def judge_scoring(findings: Iterable[Finding], options: Options) -> None:
    """For the API, which has no manifest. Raises at the findings that `accept` does not name."""
    _require_accepted(_converted(findings), options, {})


def for_next_run(
    context: RunContext, results: CheckResults, previous: Manifest
) -> dict[str, object]:
    """Returns the manifest's entries that the next run reads: figures, rules and acceptances.

    A run that makes no retention tables carries over the previous run's figures.
    """
    memory = AcceptedFindings.from_json(previous.get(_MEMORY))
    if context.options.needs_ledger:
        memory = memory.after(results.accepted)
    if "retention" not in context.options.outputs:
        return {key: previous.get(key) for key in (FIGURES, _RULES)} | {_MEMORY: memory.as_json()}
    # The next run compares with the new figures, so it can forget an accepted restatement.
    kept = [known for known in memory.accepted if not (known.check == "restated" and known.period)]
    return {
        FIGURES: monthly_figures(retention_of(context), _inspection_of(context).delivery),
        _RULES: _money_rules(context.options),
        _MEMORY: AcceptedFindings(kept).as_json(),
    }


@computed_once
def _inspection_of(context: RunContext) -> Inspection:
    """Returns the findings about the input alone, and the counts by day that the checks read."""
    memory = AcceptedFindings.from_json(context.history.manifest.get(_MEMORY))
    return inspect(context.data, memory, as_of_is_default=context.options.as_of_rule is None)


def _of_delivery(context: RunContext, previous: Manifest) -> list[Anomaly]:
    """Returns the findings about the input, whether or not they are accepted.

    They include large differences from the MRR in [reconcile], and from the figures last published.
    """
    findings, delivery = _inspection_of(context)
    findings = [*findings]
    if RECONCILE.holds(context.options):
        other = reconciliation_of(context)
        findings += mismatch(other.months, other.largest, is_by_month=other.is_by_month)
    published = read_figures(previous.get(FIGURES))
    if not published or _why_not_compared(context.options, previous):
        return findings
    restated = restatements(published, retention_of(context), delivery)
    if restated and (audit := audit_of(context)).restatements:
        # This finding keeps the table `restatements` from being published. So the finding's own
        # text must name the customers who changed.
        words = [restated[-1].text, *restatement_sentences(audit), restated_customers(audit)]
        restated[-1] = replace(restated[-1], text=" ".join(words))
    return [*findings, *restated]


def _converted(findings: Iterable[Finding]) -> list[Anomaly]:
    """Returns findings about scores in the form that findings about the input have."""
    return [Anomaly(each.check, each.message, each.subject, size=each.size) for each in findings]


def _require_accepted(
    findings: Sequence[Anomaly], options: Options, previous: Manifest
) -> CheckResults:
    """Returns the notices and the accepted findings. Raises a FindingsError at any other.

    With --strict, a notice raises too, unless it is accepted.
    """
    memory = AcceptedFindings.from_json(previous.get(_MEMORY))
    accepted = [f for f in findings if is_accepted(f, options.acceptances) or memory.covers(f)]
    others = [finding for finding in findings if finding not in accepted]
    if stops := [f for f in others if options.strict or not f.only_warns]:
        are_of_scores = all(finding.check in OF_SCORES for finding in stops)
        what = "The scores look" if are_of_scores else "The input data looks"
        raise FindingsError(
            f"{what} wrong, so nothing is published.\n"
            + "\n".join(f"  {finding.check}: {finding.message}" for finding in stops),
            [{"check": f.check, "message": f.text, "accept": str(f.acceptance)} for f in stops],
        )
    return CheckResults(others, accepted)


def _why_not_compared(options: Options, previous: Manifest) -> str | None:
    """Returns why the published figures cannot be compared with this run's, or None.

    It also returns None if no figures were published.
    """
    if not previous.get(FIGURES):
        return None
    if not options.needs_ledger:
        return f"{_NOT_COMPARED}: a run of only wide and eda makes no checks without --strict."
    if read_figures(previous[FIGURES]) is None:
        return f"{_NOT_COMPARED}: {FIGURES} in its manifest cannot be read."
    # An older manifest does not say which rules gave its figures. They are compared all the same.
    before = previous.get(_RULES)
    if not isinstance(before, Mapping):
        return None
    changed = [name for name, rule in _money_rules(options).items() if before.get(name) != rule]
    if not changed:
        return None
    return f"{_NOT_COMPARED}: the rules for money have changed ({', '.join(changed)})."


def _money_rules(options: Options) -> dict[str, str]:
    """Returns hashes of how the tables of money are read, and of three settings that affect it.

    The keys are their names in churn.toml. If a hash differs from the last run's, past figures are
    expected to change, and are not compared.
    """
    business = options.business
    rules = {
        "subscriptions": business and _how_read(business.subscriptions, business.secrets),
        "charges": business and _how_read(business.charges, business.secrets),
        "rates": {code: str(rate) for code, rate in business.rates.items()} if business else {},
        "grace_days": business.grace_days if business else 0,
        "time_zone": business.time_zone if business else options.spelling.time_zone or "UTC",
    }
    return {
        name: hashlib.sha256(json.dumps(rule, sort_keys=True).encode()).hexdigest()[:16]
        for name, rule in rules.items()
    }


def _how_read(table: SourceConfig | None, secrets: Sequence[str]) -> dict[str, str] | None:
    """Returns the settings that say how a table is read: its columns, `sql` and `where`.

    Secrets and extra white space are removed, so that a new password or line break changes nothing.
    """
    if table is None:
        return None
    texts = {key: role.text if isinstance(role, Sql) else role for key, role in table.roles.items()}
    texts |= {"sql": table.place.sql or "", "where": table.place.where or ""}
    for secret in secrets:
        texts = {key: text.replace(secret, "") for key, text in texts.items()}
    return {key: " ".join(text.split()) for key, text in texts.items()}

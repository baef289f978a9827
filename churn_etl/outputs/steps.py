"""The steps that stage each output group."""

import json
import math
from collections.abc import Callable
from functools import cached_property, partial
from threading import Lock

from pyspark.sql import DataFrame

from churn_etl.cli.program import Run
from churn_etl.engine.frames import frame_of
from churn_etl.features.rows import customer_features, training_set
from churn_etl.months import latest_cutoff
from churn_etl.options import Options
from churn_etl.outputs.layout import RETENTION_TABLES, Layout
from churn_etl.publishing.publication import Publication
from churn_etl.retention import movements
from churn_etl.retention import tables as retention
from churn_etl.retention.records import CohortMonth, Month, Retention, Segment, SurvivalStep
from churn_etl.telco import cubes
from churn_etl.telco.census import Census, take_census
from churn_etl.telco.dataset import Dataset
from churn_etl.telco.schema import SPANS
from churn_etl.telco.summary import summary
from churn_etl.telco.wide import wide_table

_CUSTOMERS_PER_FILE = 250_000
_MOST_CUBE_FILES = 16

Steps = dict[str, Callable[[], object]]


class Outputs:
    """Steps that can run side by side."""

    def __init__(
        self, run: Run, options: Options, data: Dataset, layout: Layout, publication: Publication
    ) -> None:
        self._run, self._options, self._data = run, options, data
        self._layout, self._publication = layout, publication
        self._census_lock = Lock()
        self.retention: Retention | None = None

    def steps(self) -> Steps:
        """The longest come first."""
        tables, options = self._layout.tables, self._options
        wanted = (
            ("cubes and rollups", self._cubes, "eda" in options.outputs),
            ("training set", self._training_set, "training_set" in tables),
            ("retention", self._retention, "retention" in options.outputs),
            ("customer features", self._customer_features, "customer_features" in tables),
            ("wide table", self._wide_table, "wide" in tables),
            ("summary", self._summary, "eda" in options.outputs),
        )
        return {name: step for name, step, is_wanted in wanted if is_wanted}

    def _stage(self, name: str, frame: DataFrame, *, for_people: bool = False) -> None:
        kind = self._options.output_kind
        self._publication.stage_table(self._layout.tables[name], frame, kind, for_people=for_people)

    def _files(self) -> int:
        """Enough to use the cores where that pays, and no flood of small ones."""
        return math.ceil(self._data.checks.customers / _CUSTOMERS_PER_FILE)

    @cached_property
    def _wide(self) -> DataFrame:
        return wide_table(self._data.customers, self._data.categories, self._options.money_type)

    @cached_property
    def _taken_census(self) -> Census:
        as_of = self._data.as_of if "retention" in self._options.outputs else None
        return take_census(self._data.customers, self._data.checks.customers, as_of)

    def _census(self) -> Census:
        with self._census_lock:
            return self._taken_census

    def _wide_table(self) -> None:
        # The customers are stored by now, so fewer files cost the main pass no parallelism.
        self._stage("wide", self._wide.coalesce(self._options.coalesce_output or self._files()))

    def _cubes(self) -> None:
        partitions = min(self._run.session.cores, _MOST_CUBE_FILES)
        cells = cubes.cube_cells(self._data.customers, partitions)
        cells = self._data.keeper.keep(cells, read_side_by_side=True)
        shapes = {
            "cube": cubes.cubes(cells, self._data.categories),
            "rollup": cubes.rollups(cells, self._data.categories).coalesce(1),
        }

        def stage(shape: str, span: int) -> None:
            path = self._layout.tables[f"{shape}-{span}"]
            self._publication.stage_table(path, cubes.for_span(shapes[shape], span), "parquet")

        writes: Steps = {
            f"{shape}-{span}": partial(stage, shape, span) for shape in shapes for span in SPANS
        }
        self._run.progress.side_by_side(writes, timed=False)

    def _summary(self) -> None:
        content = summary(self._census(), self._data.categories, self._wide.schema)
        for name, value in {"summary": content, "encodings": content["encoding"]}.items():
            self._publication.stage_text(self._layout.files[name], json.dumps(value))

    def _customer_features(self) -> None:
        current = self._options.current_attributes
        features = customer_features(self._data.history, current_attributes=current)
        self._stage("customer_features", features)

    def _training_set(self) -> None:
        options = self._options
        rows = training_set(
            self._data.history,
            options.cutoffs,
            horizon=options.label_horizon,
            lead=options.label_lead,
            current_attributes=options.current_attributes,
        )
        self._stage("training_set", rows)

    def _retention(self) -> None:
        history, categories = self._data.history, self._data.categories
        timeline, customers = history.timeline, history.customers
        sums = {
            "revenue movements": lambda: movements.revenue_movements(timeline, customers).collect(),
            "customer movements": lambda: movements.customer_movements(customers).collect(),
            "first spells": lambda: movements.first_spells(customers, history.as_of).collect(),
        }
        revenue, people, spells = self._run.progress.side_by_side(sums, timed=False)
        end = latest_cutoff(history.as_of)
        months = range(self._data.checks.first_start_month or end, end)
        self.retention = tables = Retention(
            history.as_of,
            months=[*retention.monthly_retention(people, revenue, months)],
            cohorts=[*retention.cohort_retention(people, months)],
            survival=[*retention.survival(spells, categories)],
            segments=[*retention.segment_churn(self._census(), categories)],
        )
        frames = (
            frame_of(self._run.spark, Month, tables.months),
            frame_of(self._run.spark, CohortMonth, tables.cohorts),
            frame_of(self._run.spark, SurvivalStep, tables.survival)
            .drop("attribute")
            .withColumnRenamed("value", "Contract"),
            frame_of(self._run.spark, Segment, tables.segments).drop(
                "monthly_churn_rate", "departures", "months_at_risk"
            ),
        )
        writes: Steps = {
            name: partial(self._stage, name, frame, for_people=True)
            for name, frame in zip(RETENTION_TABLES, frames, strict=True)
        }
        self._run.progress.side_by_side(writes, timed=False)

"""The catalog: what the log's first and last events say, in columns. It can be rebuilt."""

from datetime import datetime

from sqlalchemy import ARRAY, BigInteger, Boolean, Column, DateTime, Double, MetaData, Text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel


class Catalog(SQLModel, registry=registry()):
    metadata = MetaData()  # our own, so that these tables never turn up in a user's database


def _key() -> int:
    return Field(primary_key=True, sa_column_kwargs={"autoincrement": False})  # type: ignore[no-any-return]


class Run(Catalog, table=True):
    """One attempt, from its `started` event."""

    __tablename__ = "_runs"

    run_id: int = _key()
    uuid: str
    key: str
    sample: str
    experiment: str | None
    engine: str
    controller: str | None
    algorithm: str
    problem: str
    n: int | None
    instance: int | None = Field(sa_type=BigInteger)
    function_id: int | None = Field(sa_type=BigInteger)
    seed: int | None = Field(sa_type=BigInteger)
    budget: int | None = Field(sa_type=BigInteger)
    target: float | None = Field(sa_type=Double)
    optimum: float | None = Field(sa_type=Double)
    maximize: bool | None  # None if there are several objectives
    maximize_each: list[bool] | None = Field(sa_column=Column(ARRAY(Boolean)))
    genome: str | None
    resolution: str
    parentage: str
    started_at: datetime = Field(sa_type=DateTime)
    settings: str = Field(sa_type=Text)
    provenance: str = Field(sa_type=Text)
    configuration: str | None = Field(sa_type=Text)
    resumed_from: str | None
    source_file: str | None  # of an imported run, with a hash of its path and the run's index in it
    source_location: str | None
    source_index: int | None
    source_sample: str  # the sample that its export names, or else its own
    stops_at_target: bool | None  # None unless a built-in engine made it
    has_generations: bool


class Ending(Catalog, table=True):
    """How an attempt ended, from its `ended` event."""

    __tablename__ = "_endings"

    run_id: int = _key()
    status: str
    stop_reason: str | None  # as the producer stated it
    seconds: float | None = Field(sa_type=Double)
    error: str | None


class Retraction(Catalog, table=True):
    """Why an attempt no longer counts, from its `retracted` event."""

    __tablename__ = "_retractions"

    run_id: int = _key()
    retraction: str


class Built(Catalog, table=True):
    """A curve that is in the cache. A window_size of 0 stands for the population."""

    __tablename__ = "_built"

    run_id: int = _key()
    curve: str = Field(primary_key=True)
    window_size: int = _key()

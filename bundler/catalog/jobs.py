"""Reads manifests/jobs.toml: the requests of a job that are not sent, and the errors that name data which it lacks."""

from __future__ import annotations

from dataclasses import dataclass

from bundler.catalog import data


@dataclass(frozen=True)
class AbsentData:
    package: str
    error: str
    hint: str
    wheel: str = ""  # the requirement that provides the data, if a wheel does


@dataclass(frozen=True)
class JobCatalog:
    not_sent: tuple[str, ...]
    absent_data: tuple[AbsentData, ...]


def job_catalog() -> JobCatalog:
    return data.load(JobCatalog, "jobs.toml")

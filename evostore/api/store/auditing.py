"""Checks that a store's runs are what they claim to be."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evostore.api.runs.selection import Selection
from evostore.api.store.base import RunName, StoreBase
from evostore.errors import QueryError
from evostore.report.files import check_target

if TYPE_CHECKING:
    from evostore.audit.findings import Audit

File = str | os.PathLike[str]
LISTS_OF_DIGESTS = ".csv", ".json", ".md"


class WithAudit(StoreBase):
    def audit(
        self,
        runs: RunName | Iterable[RunName] | Selection | None = None,
        *,
        rerun: bool = False,
        expect: File | None = None,
        publish: File | None = None,
        spec: File | Mapping[str, Any] | None = None,
        integrity_only: bool = False,
    ) -> "Audit":
        """Checks these runs, or all. The answer is true if nothing failed.

        If nothing did, `publish` gets their digests, for a later audit to `expect`. The only code
        that it runs besides evostore's and ioh's is that which your `spec` names.
        """
        from evostore.audit.auditor import audit_store
        from evostore.audit.integrity.published import read_published

        if isinstance(runs, Selection):
            runs = runs.ids
        elif runs is not None:
            runs = (
                list(runs) if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
            )
        published = None if expect is None else read_published(Path(expect).expanduser())
        if publish is not None:
            check_target(Path(publish).expanduser(), LISTS_OF_DIGESTS)
        plans = {}
        if spec is not None:
            from evostore.experiment.spec import Spec

            plans = Spec(spec).plans
        self._flush()
        audit = audit_store(self._database, runs, published, plans, not integrity_only, rerun)
        if publish is not None and audit.ok:
            from evostore.report.tables import save_table

            if audit.digests.is_empty():
                raise QueryError("No run has ended, so there is no digest to publish.")
            save_table(audit.digests, publish)
        return audit

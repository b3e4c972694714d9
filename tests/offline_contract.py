"""An import-linter contract: what install.pyz carries imports nothing that it does not carry."""

import sys

from importlinter import Contract, ContractCheck, fields, output

from bundler.catalog.packages import installer_libraries
from bundler.fetch.pyz import is_offline


class OfflineContract(Contract):
    # Files that are sent to another interpreter to run, and may import what is installed there.
    scripts = fields.SetField(subfield=fields.StringField())
    # Libraries that it uses where they are installed, and does without otherwise.
    optional = fields.SetField(subfield=fields.StringField())

    def check(self, graph, verbose):
        available = sys.stdlib_module_names | self.optional | {library.name for library in installer_libraries()}
        faults = [
            f"{module} imports {imported}"
            for module in sorted(graph.modules - self.scripts)
            if is_offline(module)
            for imported in sorted(graph.find_modules_directly_imported_by(module))
            if not (is_offline(imported) or imported in available)
        ]
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(f"{fault}, which is not in install.pyz")

"""`unbraid check`."""

from unbraid.cli.options.common import tell
from unbraid.cli.options.images import Model
from unbraid.cli.options.keys import Captures, SchemeFile
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import check_outputs


def check(
    scheme_file: SchemeFile, captures: Captures, reports: JsonReport, extractor: Model = None
) -> None:
    """Judge one capture as enrolment would, with no record. The exit status is 2 if it is bad."""
    from unbraid.binding.scheme import Scheme
    from unbraid.report.json import document

    check_outputs([], [scheme_file, *captures.paths, extractor], reports, overwrite=False)
    scheme = Scheme.load(scheme_file, extractor=extractor)
    with captures.naming_files(scheme):
        scheme.check(captures.samples(scheme))
    reports.write_json(document("check", {"usable": True}))
    tell("The capture can be used.")

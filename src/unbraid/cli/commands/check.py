"""`unbraid check`."""

from unbraid.cli.options.images import Model
from unbraid.cli.options.keys import Captures, SchemeFile
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import check_outputs


def check(
    scheme_file: SchemeFile, captures: Captures, reports: JsonReport, extractor: Model = None
) -> None:
    """Judge one capture as enrolment would, with no record. The exit status is 2 if it is bad.

    Example:
      unbraid check my.scheme probe.npy
    """
    from unbraid.binding.scheme import Scheme

    check_outputs([], [scheme_file, *captures.paths, extractor], reports, overwrite=False)
    scheme = Scheme.load(scheme_file, extractor=extractor)
    with captures.naming_files(scheme):
        scheme.check(captures.samples(scheme))
    reports.conclude("check", "The capture can be used.", usable=True)

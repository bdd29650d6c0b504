"""The About sheet of a comparison."""

from collections.abc import Sequence

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.i18n.message import _, join_messages
from gtkit.metrics.bootstrap import MIN_DIFFERING_IMAGES
from gtkit.reporting.inferences import build_inference_facts
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import FileInference, KeyValueTable, Sheet
from gtkit.reporting.provenance import build_run_facts


def build_about_sheet(analysis: ComparisonAnalysis, command: str, inferences: Sequence[FileInference]) -> Sheet:
    """Build the About sheet from `analysis`, the `command` line and the input `inferences`."""
    set_summaries, options = analysis.set_summaries, analysis.options
    baseline = set_summaries[analysis.baseline]
    provenance = [
        (_("Matching rule"), baseline.matching_rule),
        (_("Baseline"), analysis.baseline),
        *baseline.truth_facts,
    ]
    method = [
        (
            _("95% interval"),
            _(
                "The images are drawn again at random, {resamples:,} times (seed {seed}), the same draw for every "
                "set. The spread of each difference over the draws gives Student's interval, with one degree of "
                "freedom less than there are images on which the two sets differ.",
                options.resamples,
                options.seed,
            ),
        ),
        (
            _("Verdict"),
            _(
                "Better or worse where the adjusted p-value is below 0.05. The adjustment (Holm's) keeps the chance of "
                'any false verdict in the whole report at 5%, so a verdict can be "cannot tell" though its own '
                "interval leaves out 0. Sets that differ on fewer than {count} images cannot be told apart.",
                MIN_DIFFERING_IMAGES,
            ),
        ),
        (
            _("The best set"),
            _(
                "The best set, the runner-up and the best checkpoint are selected by their results, so the adjustment "
                "counts every pair of sets that could have been tested. Selection also flatters the best set: expect "
                "it to score a little lower on new images."
            ),
        ),
        (
            _("What it assumes"),
            _("That the images are independent. Frames of one video are not, and make the intervals too narrow."),
        ),
    ]
    sets = [
        (
            truncate_text(name),
            join_messages(
                " ",
                [
                    set_summary.set_facts[0][1],
                    set_summary.threshold_description,
                    "SHA-256:",
                    set_summary.set_facts[1][1],
                ],
            ),
        )
        for name, set_summary in set_summaries.items()
    ]
    blocks = [
        KeyValueTable(_("How this report was made"), [*provenance, *build_run_facts(command)]),
        *build_inference_facts(inferences),
        *[KeyValueTable(_("Telling a difference from chance"), method)] * bool(options.resamples),
        KeyValueTable(_("The sets"), sets),
        KeyValueTable(_("Definitions"), [fact for fact in baseline.definitions if fact[0] != method[0][0]]),
    ]
    return Sheet(_("About"), _("About this report"), blocks)

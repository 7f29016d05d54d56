from typing import Literal

from eorhpc.cli.options import Errors, Folder, Names, Ranks, listed


def validate(
    folder: Folder,
    /,
    *,
    mocks: int = 200,
    realisations: int | None = None,
    truths: Literal["prior", "truth", "paper"] = "prior",
    errors: Errors = None,
    analysis: Names = None,
    world: Ranks,
) -> None:
    """Fit many mock surveys and plot how often the intervals hold the truth, in DIR/validation.

    Parameters
    ----------
    mocks
        How many to fit.
    realisations
        How many unseen N-body runs the mocks are made from. More makes them more independent.
        The default is 32, or 96 for several redshifts.
    truths
        Draw them from the prior, or use the config's truth, or the paper's three models.
    analysis
        Test only these, with commas between: power, all_shapes or joint.
    """
    from eorhpc.campaign.folder import run_stage
    from eorhpc.campaign.validate import Trial, validate
    from eorhpc.report.coverage import draw_coverage

    trial = Trial(truths, mocks, realisations, errors, tuple(listed(analysis)))
    run_stage(world, lambda w, c, f: draw_coverage(w, validate(w, c, f, trial)), folder)

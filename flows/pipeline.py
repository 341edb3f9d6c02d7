"""The stages that screening and assessment share, and how they connect.

candidates -> generate -> relax -> phase diagram -> reaction network -> build
                              `--> score ---------------------------'
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from jobflow import Flow, Job, Maker, OnMissing

from ..core.formula import Formula
from ..core.hashing import content_key
from ..core.predictors import default_models
from ..core.reference import Reference, load_reference
from ..core.thermo.corrections import check_energy_scale
from ..makers import (
    BuildMaker,
    ForceFieldStageMaker,
    GenerateMaker,
    PhaseDiagramMaker,
    ReactionNetworkMaker,
    RelaxMaker,
    ScoreMaker,
)
from ..makers.relax import BaseRelaxMaker
from ..makers.stage import settings_of


@dataclass
class PipelineMaker(Maker):
    """``relax`` may also be an atomate2 ``ForceFieldRelaxMaker``. ``score`` defaults to `default_models`."""

    name: str = "pipeline"
    reference: str = "paper"
    generate: GenerateMaker = field(default_factory=GenerateMaker)
    relax: Maker = field(default_factory=RelaxMaker)
    phase_diagram: PhaseDiagramMaker = field(default_factory=PhaseDiagramMaker)
    reaction_network: ReactionNetworkMaker = field(default_factory=ReactionNetworkMaker)
    score: ScoreMaker | None = None
    build: BuildMaker = field(default_factory=BuildMaker)

    def __post_init__(self) -> None:
        self.reference = str(self.reference)
        check_energy_scale(self.relax_stage.scale())
        self.score = self.score or ScoreMaker(models=default_models(self.reference))

    @property
    def relax_stage(self) -> BaseRelaxMaker:
        return self.relax if isinstance(self.relax, BaseRelaxMaker) else ForceFieldStageMaker(maker=self.relax)

    def identity(self, reference: Reference) -> str:
        """A hash of all that decides the results, by which a second submission is recognised."""
        return content_key(settings_of(self) | {"reference": reference.digest})

    def prepare(self) -> Reference:
        """Download and check all that the jobs will need, so that compute nodes only read."""
        reference = load_reference(self.reference)
        self.reaction_network.conditions.check_against(reference)
        for predictor in self.score.predictors() if self.score else []:
            predictor.fetch()
        return reference

    def check_can_relax(self, elements: Iterable[str], reference: Reference) -> None:
        """Refuse elements whose relaxed energies could not become formation energies."""
        reference.elemental_energy(Formula.from_amounts(dict.fromkeys(elements, 1)))

    def connect(
        self,
        checked: Job,
        batches: Mapping[str, Any],
        earlier: Iterable[Job] = (),
        relaxes: bool = True,
        has_scores: bool = False,
    ) -> Flow:
        """A flow whose output maps each batch's label to the keys of its materials.

        ``checked`` is the reference's job. A batch is a list of candidates, or the output of one of the
        ``earlier`` jobs. All batches share one relaxation job.
        """
        pinned = checked.output
        generations = [labelled(self.generate.make(batch, pinned), label) for label, batch in batches.items()]
        relaxation = labelled(self.relax_stage.make([generation.output for generation in generations]), *batches)
        if len(batches) > 1:  # one system's failure must reach the shared job, or the others would wait for ever
            relaxation.config.on_missing_references = OnMissing.NONE
            for generation in generations:
                generation.config.manager_config["_allow_fizzled_parents"] = True
        if relaxes:
            self.generate.generator.fetch()
            self.relax_stage.fetch()
        else:
            for idle in (*generations, relaxation):
                idle.config.manager_config["_category"] = "cpu"

        jobs, outputs = [labelled(checked, *batches), *earlier, *generations, relaxation], {}
        for index, label in enumerate(batches):
            states = relaxation.output[index]
            stability = self.phase_diagram.make(states, pinned, after=generations[index].output)
            routes = self.reaction_network.make(stability.output, pinned)
            scores = (
                [self.score.make(states, after=generations[index].output, reference=pinned)]
                if self.score and (self.score.models or has_scores)
                else []
            )
            built = self.build.make(routes.output, after=[score.output for score in scores])
            jobs += [labelled(step, label) for step in (stability, routes, *scores, built)]
            outputs[label] = built.output
        return Flow([*jobs], output=outputs, name=f"{self.name} {_summary(list(batches))}")


def labelled(job: Job, *labels: str) -> Job:
    """Say which systems or batches a job works on, in its name and for `kilnflow status`."""
    job.metadata |= {"stage": job.name, "batches": list(labels)}
    job.name = f"{job.name} {_summary(list(labels))}"
    return job


def _summary(labels: list[str]) -> str:
    return labels[0] if len(labels) == 1 else f"{labels[0]} and {len(labels) - 1} more"

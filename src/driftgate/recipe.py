"""How models are trained: the settings, the named presets and the names of the arms."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

ARMS: tuple[str, ...] = (
    "supervised",
    "pseudo-label",
    "pi-model",
    "temporal-ensembling",
    "mean-teacher",
    "virtual-adversarial",
)
"""Each but the first has its method in learning/methods/."""
DEFAULT_ARM = "pseudo-label"

Share = Annotated[float, Field(ge=0, lt=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    memory_rows: PositiveInt = Field(24_000, description="Most labeled rows kept from cycle to cycle.")
    unlabeled_rows: PositiveInt = Field(20_000, description="Most unlabeled rows that a cycle learns from.")
    unlabeled_periods: PositiveInt = Field(2, description="How many recent periods supply unlabeled rows.")
    vocabulary: int = Field(
        2000, gt=0, le=20_000, description="Most strings that a version takes as features."
    )

    scaling: Literal["robust", "min-max"] = Field(
        "robust", description="`robust` centres on the median and tames outliers; `min-max` maps to [0, 1]."
    )
    components: PositiveInt | None = Field(None, description="Principal components kept. Unset: no PCA.")

    members: PositiveInt = Field(1, description="Networks in the ensemble, trained as one batch.")
    hidden: tuple[PositiveInt, ...] = Field(
        (128, 64), min_length=1, description="Widths of the hidden layers."
    )
    activation: Literal["relu", "elu"] = Field("relu", description="The hidden layers' activation.")
    dropout: Share = Field(0.1, description="Share of hidden units dropped in training.")
    input_dropout: Share = Field(0.15, description="Share of features reset to their centre in training.")
    noise: Amount = Field(0.2, description="σ of the N(1, σ²) factor on each input in training.")
    additive_noise: Amount = Field(0.0, description="σ of the noise added to each dense input in training.")
    mixup: Amount = Field(
        0.1, description="Rows are mixed in pairs, in shares drawn from Beta(a, a). 0: off."
    )

    hardening: Share = Field(
        0.1,
        description="Share of a batch that is padded with clean features, if those are flags or counts. 0: off.",
    )

    batch_size: PositiveInt = Field(128, description="Rows in a step, for each network.")
    learning_rate: PositiveFloat = Field(0.005, description="Adam's highest rate.")
    beta1: Share = Field(0.9, description="Adam's β1.")
    weight_decay: Amount = Field(0.1, description="AdamW's weight decay.")
    first_steps: PositiveInt = Field(
        1000, description="Steps that train the trunk at a cold start, or on a new class."
    )
    trunk_steps: PositiveInt = Field(250, description="Steps that update the trunk when labels came.")
    arm_steps: PositiveInt = Field(150, description="Steps that finish each arm from the trunk.")
    recent_share: Share = Field(0.6, description="Share of a batch drawn from labels after the first cycle.")
    half_life: PositiveFloat = Field(
        8, description="Periods after which such a label is drawn half as often."
    )

    epochs: PositiveInt | None = Field(
        None, description="If set, each arm trains from fresh weights for this many epochs, as in the paper."
    )
    ramp_up_epochs: PositiveInt = Field(70, description="Epochs over which the unsupervised weight rises.")
    ramp_down_epochs: int = Field(20, ge=0, description="Last epochs, over which the rate and β1 fall.")
    elitism: bool = Field(False, description="Keep the epoch with the lowest total loss, not the last.")

    pseudo_label_weight: Amount = Field(1.0, description="Highest weight of the pseudo-label loss.")
    confidence: Share = Field(
        0.6, description="Probability that a prediction needs to become a pseudo-label."
    )
    quota: PositiveFloat = Field(
        0.95,
        description="Most pseudo-labels of a class, as a multiple of the rows that it is expected to have.",
    )
    consistency_weight: Amount = Field(1.0, description="Highest weight of the consistency losses.")
    adversarial_radius: PositiveFloat = Field(
        0.5, description="Length of virtual adversarial training's perturbation, in scaled features."
    )

    trees: Literal["boosted", "forest", "none"] = Field(
        "boosted", description="The trees blended into every arm: LightGBM, a random forest, or none."
    )
    monotone: bool = Field(
        False, description="Boosted trees in which no larger value makes a row look cleaner."
    )
    tree_rounds: PositiveInt = Field(60, description="Boosting rounds, or trees in the forest.")
    tree_rows: PositiveInt = Field(
        8000, description="Most labels, and most pseudo-labels, that trees are fitted on."
    )
    tree_weight: float = Field(
        0.35,
        ge=0,
        le=1,
        description="The trees' share of the blend until new labels move it. 1: the trees alone, for good.",
    )


PRESETS: dict[str, Recipe] = {
    "default": Recipe(),
    "paper": Recipe(
        scaling="min-max",
        components=128,
        members=1,
        hidden=(96, 64, 32),
        dropout=0.5,
        input_dropout=0,
        noise=0.2,
        mixup=0,
        hardening=0,
        batch_size=100,
        learning_rate=0.001,
        beta1=0.99,
        weight_decay=0,
        epochs=100,
        elitism=True,
        pseudo_label_weight=10,
        confidence=0.9,
        consistency_weight=20,
        trees="none",
    ),
}

"""What the words on a page mean. A heading, a tile or a fact with one of these names explains itself."""

TERMS = {
    "Detection": "The share of the malware that was flagged. The range beside an estimate is its 90% interval.",
    "Missed": "The share of the malware that was not flagged.",
    "False alarms": "The share of the clean samples that was flagged.",
    "F1": "One figure for both kinds of error: the harmonic mean of detection, and of how many flagged samples "
    "were malware.",
    "Macro-F1": "The mean of each class's F1, so that a rare class counts as much as a common one.",
    "Without retraining": "How the first live version, never updated, did on the same samples.",
    "Flagged": "The share of all samples that was called malicious, rightly or not.",
    "Unfamiliar": "The share of samples that are unlike anything the version learned from.",
    "New groups": "Clusters of similar samples that had almost no counterpart in earlier periods.",
    "Features moved": "Features whose distribution changed by more than chance, and by enough to matter.",
    "Effect": "How far the feature moved. It reads like a shift in standard deviations.",
    "Reliance": "How far the version's probabilities move when the feature goes from low to high.",
    "Hard cases": "Samples that the queue picked because the model was unsure. They are no fair sample.",
    "Outcome": "Better or worse only if the whole 95% interval lies on one side of zero. Otherwise it is unclear.",
    "Model": "The version then live served the samples. The supervised baseline is its twin, trained without "
    "unlabeled samples. The frozen first model shows what doing nothing would give.",
    "Check": "The gate tests each new version beside the live one. The reference is a sample of trusted labels, and "
    "a flip is a recent sample on which the two give different verdicts.",
    "Compared with": "The same figure for the version that was live at the time. For flips, it is the stream's "
    "usual share.",
    "Method": "How the version used unlabeled samples, also called its arm. The supervised one uses none.",
    "Lineage": "The versions that its training carried on from, back to one that started from nothing.",
    "Cold start": "Why it was trained from nothing, and not from the live version.",
    "Threshold": "A sample is flagged when its probability of malice is above this.",
    "Log-odds": "How much the feature adds to the verdict. Each 0.7 doubles the odds.",
    "Similarity": "How alike the two samples' features are. At 1 they are the same.",
    "Source": "Where a label came from. Of a sample's labels the most trusted source's stands, then the newest.",
}

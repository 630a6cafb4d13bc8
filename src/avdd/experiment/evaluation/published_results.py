"""The results printed in Ribas et al. 2023, in percent, in the order of `PAPER_METRICS`."""

CITATION = "Ribas et al. 2023"

PUBLISHED_RECORDING_COUNTS = {
    ("svd", "vowel_a"): {"male": 886, "female": 1155, "both": 2041},
    ("svd", "phrase"): {"male": 880, "female": 1108, "both": 1988},
    ("avfad", "vowel_a"): {"male": 210, "female": 498, "both": 708},
    ("avfad", "phrase"): {"male": 1260, "female": 2987, "both": 4247},
}
# In these lists, every test speaker is also in the training list.
SPEAKER_OVERLAP_TASKS = {("avfad", "phrase")}
# Table 5 prints the F1 of each of these tasks in the row of the other.
SWAPPED_F1_TASKS = {
    ("avfad", "vowel_a"): ("svd", "phrase"),
    ("svd", "phrase"): ("avfad", "vowel_a"),
}

# Table 1: the test rows of each fold.
PUBLISHED_TEST_SIZES = {
    ("svd", "vowel_a", "male"): (171, 186, 171, 175, 183),
    ("svd", "vowel_a", "female"): (239, 240, 221, 234, 221),
    ("svd", "vowel_a", "both"): (410, 426, 392, 409, 404),
    ("svd", "phrase", "male"): (171, 185, 169, 173, 182),
    ("svd", "phrase", "female"): (227, 231, 213, 224, 213),
    ("svd", "phrase", "both"): (398, 416, 382, 397, 395),
    ("avfad", "vowel_a", "male"): (42, 42, 42, 42, 42),
    ("avfad", "vowel_a", "female"): (100, 100, 100, 99, 99),
    ("avfad", "vowel_a", "both"): (142, 142, 142, 141, 141),
    ("avfad", "phrase", "male"): (252, 252, 252, 252, 252),
    ("avfad", "phrase", "female"): (598, 598, 597, 597, 597),
    ("avfad", "phrase", "both"): (850, 850, 849, 849, 849),
}

PUBLISHED_METRICS = {
    # Table 3
    "test": {
        ("svd", "vowel_a", "male"): (72.81, 42.94, 85.42, 81.62, 64.18),
        ("svd", "vowel_a", "female"): (72.18, 55.49, 82.14, 78.74, 68.81),
        ("svd", "vowel_a", "both"): (71.94, 46.58, 84.82, 80.03, 65.70),
        ("svd", "phrase", "male"): (82.64, 63.90, 90.02, 88.04, 76.96),
        ("svd", "phrase", "female"): (83.38, 73.82, 88.48, 87.43, 81.15),
        ("svd", "phrase", "both"): (83.27, 71.26, 88.86, 87.83, 80.06),
        ("avfad", "vowel_a", "male"): (78.57, 72.53, 85.80, 78.33, 79.17),
        ("avfad", "vowel_a", "female"): (86.75, 77.94, 95.62, 87.81, 86.78),
        ("avfad", "vowel_a", "both"): (86.44, 78.76, 94.63, 87.18, 86.70),
        ("avfad", "phrase", "male"): (85.32, 79.66, 91.95, 85.26, 85.80),
        ("avfad", "phrase", "female"): (88.15, 79.30, 96.99, 89.12, 88.15),
        ("avfad", "phrase", "both"): (86.84, 78.49, 95.57, 87.65, 87.03),
    },
    # Table 4
    "oracle": {
        ("svd", "vowel_a", "both"): (86.86, 72.41, 94.19, 90.48, 83.30),
        ("avfad", "vowel_a", "both"): (91.63, 84.04, 99.56, 92.08, 91.80),
        ("svd", "phrase", "both"): (92.19, 84.50, 95.79, 94.35, 90.14),
        ("avfad", "phrase", "both"): (90.03, 82.17, 98.25, 90.60, 90.21),
    },
    # Table 5, as printed: its F1 for AVFAD vowel and SVD phrase are swapped.
    "oracle_resampled": {
        ("svd", "vowel_a", "both"): (89.25, 95.27, 83.23, 88.55, 89.25),
        ("avfad", "vowel_a", "both"): (91.52, 83.45, 99.59, 94.64, 91.52),
        ("svd", "phrase", "both"): (94.80, 97.73, 91.87, 92.15, 94.80),
        ("avfad", "phrase", "both"): (90.22, 81.75, 98.69, 90.98, 90.22),
    },
}

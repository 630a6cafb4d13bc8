# The run behind docs/results.md: both public corpora, with every gender, balancing and study.
datasets: [svd, voiced]
balancing: [none, smote, smote_under, borderline_smote, svm_smote, adasyn, class_weight]
studies: [audit, operating_points, sweep, learning_curve, cross_corpus, diagnosis]

"""Chooses how many principal components of scikit-learn's digits a perceptile.sklearn.MLPClassifier gets.

usage: python3 sklearn_pipeline.py
"""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

from perceptile.sklearn import MLPClassifier


def main() -> None:
    x_train, x_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=1)
    # The classifier standardises its inputs, so the pipeline needs no scaler.
    pipeline = make_pipeline(PCA(), MLPClassifier(random_state=1))
    search = GridSearchCV(pipeline, {"pca__n_components": [8, 24]}, cv=3).fit(x_train, y_train)
    print(f"chose {search.best_params_}")
    print(f"test accuracy {search.score(x_test, y_test):.3f}")


if __name__ == "__main__":
    main()

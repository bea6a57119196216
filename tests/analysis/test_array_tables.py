"""What the analyzer believes of numpy, scipy, scikit-learn and statsmodels, by running them."""

import re

import pytest

from tests.analysis.oracle import assert_agrees

NUMPY = """
np.cumsum(x)
np.nancumsum(x)
np.cumprod(x / 100)
np.maximum.accumulate(x)
np.minimum.accumulate(x[::-1])[::-1]
np.flip(np.cumsum(np.flip(x)))
np.flip(np.flip(np.cumsum(x)))
np.diff(x, prepend=np.nan)
np.diff(x, append=np.nan)
np.ediff1d(x, to_begin=0)
np.ediff1d(x, to_end=0)
np.append(0, np.diff(x))
np.append(np.diff(x), 0)
np.insert(np.diff(x), 0, 0)
np.concatenate([[0], x[:-1]])
np.concatenate([x[1:], [0]])
np.concatenate([[0], x[1:] / x[:-1]])
np.concatenate([x[1:] / x[:-1], [0]])
np.hstack([x[2:], [0, 0]])
np.r_[0, x[:-1]]
np.r_[x[1:], 0]
np.pad(x[:-2], (2, 0))
np.pad(x[2:], (0, 2))
np.concatenate([[0], np.roll(x, 1)[1:]])
np.roll(x, -1)
np.roll(x, shift=-3)
np.gradient(x)
np.convolve(x, np.ones(5) / 5, mode="same")
np.convolve(x, np.ones(5) / 5)[: len(x)]
np.concatenate([np.zeros(4), np.convolve(x, np.ones(5) / 5, mode="valid")])
np.concatenate([np.convolve(x, np.ones(5) / 5, mode="valid"), np.zeros(4)])
np.concatenate([np.zeros(4), np.lib.stride_tricks.sliding_window_view(x, 5).mean(axis=1)])
np.concatenate([np.lib.stride_tricks.sliding_window_view(x, 5).mean(axis=1), np.zeros(4)])
np.interp(np.arange(len(x)), np.flatnonzero(sparse.notna()), sparse.dropna())
np.interp(x, [80, 120], [-1, 1])
x - np.mean(x)
x / np.nanstd(x)
x - np.median(x)
x - np.average(x)
x - np.percentile(x, 80)
x - np.quantile(x, 0.2)
x / np.ptp(x)
x / np.amax(x)
x / np.linalg.norm(x)
x - max(x)
x - sum(x) / len(x)
x - x[0]
x - x[-1]
x * np.corrcoef(x, bars["open"])[0, 1]
x * np.cov(x, bars["open"])[0, 1]
x - np.polyfit(bars["open"], x, 1)[0] * bars["open"]
x - np.polyval(np.polyfit(np.arange(len(x)), x, 2), np.arange(len(x)))
X @ np.linalg.lstsq(X, np.log(x))[0]
np.argsort(np.argsort(x))
np.sort(x)
np.digitize(x, [95, 100, 105])
np.digitize(x, np.quantile(x, [0.3, 0.7]))
np.fft.irfft(np.fft.rfft(x)[:10], len(x))
np.mean(X, axis=1)
np.max(X, 1)
np.argmax(X, axis=1)
np.argsort(X, axis=1)[:, 0]
np.diff(X, axis=1)[:, 0]
np.roll(X, -1, axis=1)[:, 0]
np.flip(X, axis=1).cumsum(axis=0)[:, 0]
(X - X.mean(axis=0))[:, 0]
np.where(x > bars["open"], x, 0)
np.select([x > np.roll(x, -1)], [1], 0)
np.clip(np.log(x), 0, 5)
"""

SCIPY = """
scipy.signal.lfilter(*butter(2, 0.2), x)
scipy.signal.lfilter([0.5, 0.5], [1], x)
scipy.signal.lfilter([0.5, 0.5], [1], x[::-1])[::-1]
scipy.signal.filtfilt([0.5, 0.5], [1], x)
scipy.signal.filtfilt(*butter(2, 0.2), x)
scipy.signal.sosfilt(butter(2, 0.2, output="sos"), x)
scipy.signal.sosfiltfilt(butter(2, 0.2, output="sos"), x)
scipy.signal.savgol_filter(x, 11, 2)
scipy.signal.medfilt(x, 9)
pd.Series(scipy.signal.medfilt(x, 9), index=bars.index).shift(4)
scipy.signal.wiener(x, 5)
scipy.signal.detrend(x)
np.abs(scipy.signal.hilbert(x))
scipy.signal.convolve(x, np.ones(5), mode="same")
scipy.signal.fftconvolve(x, np.ones(5), mode="same")
scipy.signal.fftconvolve(x, np.ones(5))[: len(x)]
scipy.ndimage.gaussian_filter1d(x, 2)
scipy.ndimage.gaussian_filter(x, 2)
scipy.ndimage.uniform_filter1d(x, 5)
scipy.ndimage.uniform_filter1d(x, 5, origin=2)
scipy.ndimage.uniform_filter1d(x, 5, origin=-2)
scipy.ndimage.median_filter(x, size=9)
scipy.ndimage.maximum_filter1d(x, 5)
scipy.ndimage.minimum_filter1d(x, 5)
scipy.fft.irfft(scipy.fft.rfft(x)[:10], len(x))
scipy.stats.zscore(x)
scipy.stats.zscore(X, axis=1)[:, 0]
scipy.stats.rankdata(x)
scipy.stats.rankdata(X, axis=1)[:, 0]
scipy.stats.mstats.winsorize(x, limits=(0.2, 0.2))
scipy.stats.boxcox(x)[0]
scipy.stats.boxcox(x, lmbda=0.5)
scipy.stats.norm.cdf(x / 100)
x * scipy.stats.skew(x)
x * scipy.stats.kurtosis(x)
x / scipy.stats.iqr(x)
x / scipy.stats.median_abs_deviation(x)
x - scipy.stats.trim_mean(x, 0.1)
scipy.stats.percentileofscore(x, x)
x - scipy.stats.linregress(bars["open"], x).slope * bars["open"]
x - scipy.stats.theilslopes(x, bars["open"])[0] * bars["open"]
"""

SKLEARN = """
StandardScaler().fit_transform(X)[:, 0]
StandardScaler().fit(X).transform(X)[:, 0]
sklearn.preprocessing.MinMaxScaler().fit_transform(X)[:, 0]
sklearn.preprocessing.RobustScaler().fit_transform(X)[:, 0]
sklearn.preprocessing.PowerTransformer().fit_transform(X)[:, 0]
sklearn.preprocessing.QuantileTransformer(n_quantiles=9).fit_transform(X)[:, 0]
sklearn.preprocessing.KBinsDiscretizer(encode="ordinal").fit_transform(X)[:, 0]
sklearn.preprocessing.Normalizer().fit_transform(X)[:, 0]
sklearn.preprocessing.Binarizer(threshold=100).fit_transform(X)[:, 0]
sklearn.preprocessing.PolynomialFeatures().fit_transform(X)[:, 3]
sklearn.preprocessing.FunctionTransformer(np.log).fit_transform(X)[:, 0]
sklearn.preprocessing.scale(x)
sklearn.preprocessing.scale(X, axis=1)[:, 0]
sklearn.preprocessing.minmax_scale(x)
sklearn.preprocessing.robust_scale(x)
sklearn.preprocessing.maxabs_scale(x)
sklearn.preprocessing.normalize(X)[:, 0]
sklearn.impute.SimpleImputer().fit_transform(bars[["sparse"]])[:, 0]
sklearn.impute.SimpleImputer(strategy="constant").fit_transform(bars[["sparse"]])[:, 0]
sklearn.decomposition.PCA(1).fit_transform(X)[:, 0]
sklearn.cluster.KMeans(3, n_init=1, random_state=0).fit_predict(X)
sklearn.mixture.GaussianMixture(2, random_state=0).fit(X).predict_proba(X)[:, 0]
sklearn.pipeline.make_pipeline(StandardScaler()).fit_transform(X)[:, 0]
x - LinearRegression().fit(bars[["open"]], x).predict(bars[["open"]])
Ridge().fit(X, close.diff().shift(-1).fillna(0)).predict(X)
sklearn.model_selection.cross_val_predict(Ridge(), X, close.diff().shift(-1).fillna(0))
"""

STATSMODELS = """
sm.tsa.filters.hpfilter(close)[0]
sm.tsa.filters.cffilter(close)[0]
sm.tsa.filters.bkfilter(close).reindex(bars.index)
sm.tsa.seasonal_decompose(close, period=5).trend
sm.tsa.seasonal_decompose(close, period=5, two_sided=False).trend
sm.tsa.seasonal_decompose(close, period=5, two_sided=False).seasonal
sm.tsa.STL(close, period=5).fit().trend
sm.tsa.detrend(x)
sm.nonparametric.lowess(x, np.arange(len(x)), return_sorted=False)
sm.add_constant(close)["close"]
sm.OLS(close, sm.add_constant(bars["open"])).fit().resid
sm.OLS(close, bars["open"]).fit().fittedvalues
close - sm.OLS(close, bars["open"]).fit().params.iloc[0] * bars["open"]
statsmodels.regression.rolling.RollingOLS(close, bars["open"], window=20).fit().params["open"]
sm.tsa.AutoReg(x, lags=1).fit().predict()
sm.tsa.UnobservedComponents(x, "llevel").filter([1, 1]).filtered_state[0]
sm.tsa.UnobservedComponents(x, "llevel").smooth([1, 1]).smoothed_state[0]
"""

ARRAYS = 'x, X = close.to_numpy(), bars[["open", "close"]].to_numpy()'
CALLS = [line for text in (NUMPY, SCIPY, SKLEARN, STATSMODELS) for line in text.strip().split("\n")]


def imports_for(call):
    modules = re.findall(r"\b(?:scipy\.\w+|sklearn\.\w+|statsmodels\.\w+\.\w+)", call)
    return "".join(f"import {module}\n" for module in modules)


@pytest.mark.parametrize("call", CALLS)
def test_a_call(call):
    assert_agrees(f"{imports_for(call)}{ARRAYS}\nfeature = {call}")


@pytest.mark.parametrize(
    "extrema",
    [
        "argrelextrema(x, np.less, order=3)",
        "argrelmin(x, order=3)",
        "argrelmax(-x)",
        "find_peaks(-x, distance=10)",
    ],
)
def test_turning_points(extrema):
    assert_agrees(f"""
        from scipy.signal import argrelextrema, argrelmax, argrelmin, find_peaks
        {ARRAYS}
        feature = np.zeros(len(x))
        feature[{extrema}[0]] = 1
    """)


@pytest.mark.parametrize("rows", [":t", ": t + 1", "t - 20 : t + 1", ": t + 2", ":"])
def test_a_scaler_refitted_as_time_passes(rows):
    assert_agrees(f"""
        {ARRAYS}
        feature = np.zeros(len(x))
        for t in range(40, len(x), 28):
            scaler = StandardScaler().fit(X[{rows}])
            feature[t] = scaler.transform(X[t : t + 1])[0, 0]
    """)

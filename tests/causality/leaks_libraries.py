"""Model-written leaks in numpy, scipy, scikit-learn, statsmodels, polars and plain loops."""

import numpy as np
import pandas as pd
import polars as pl
from scipy import ndimage, signal
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from statsmodels.tsa.filters.hp_filter import hpfilter

from tests.causality import markets
from tests.causality.pairs import leak

WHOLE = "uses the whole sample"


@leak(markets.array, "ahead")
def zero_phase_filter(close):
    b, a = signal.butter(2, 0.3)
    smooth = signal.filtfilt(b, a, close)  # leak
    return np.sign(close - smooth)


@zero_phase_filter.twin
def _(close):
    b, a = signal.butter(2, 0.3)
    return np.sign(close - signal.lfilter(b, a, close))


@leak(markets.daily, "sees 5 bars ahead")
def savitzky_golay(df):
    log = np.log(df.close.to_numpy())
    slope = signal.savgol_filter(log, 11, 2, deriv=1, mode="nearest")  # leak
    return pd.Series(slope, df.index)


@savitzky_golay.twin
def _(df):
    weights = signal.savgol_coeffs(11, 2, deriv=1, pos=10, use="dot")
    return np.log(df.close).rolling(11).apply(lambda window: window @ weights, raw=True)


@leak(markets.array, "sees 4 bars ahead")
def same_mode_convolution(close):
    average = np.convolve(close, np.ones(9) / 9, mode="same")  # leak
    return close - average


@same_mode_convolution.twin
def _(close):
    return close - signal.fftconvolve(close, np.ones(9) / 9)[: len(close)]


@leak(markets.array, "ahead")
def gaussian_smoothing(close):
    smooth = ndimage.gaussian_filter1d(close, 2)  # leak
    return np.diff(smooth, prepend=np.nan)


@gaussian_smoothing.twin
def _(close):
    return np.diff(ndimage.uniform_filter1d(close, 5, origin=2, mode="nearest"), prepend=np.nan)


@leak(markets.array, "sees 1 bar ahead")
def padded_at_the_wrong_end(close):
    change = np.diff(close)
    change = np.append(change, 0)  # leak
    return np.sign(change)


@padded_at_the_wrong_end.twin
def _(close):
    return np.sign(np.append(0, np.diff(close)))


@leak(markets.array, "sees 1 bar ahead")
def central_gradient(close):
    return np.gradient(np.log(close)) > 0  # leak


@central_gradient.twin
def _(close):
    return np.diff(np.log(close), prepend=np.log(close[0])) > 0


@leak(markets.array, WHOLE)
def fourier_denoising(close):
    spectrum = np.fft.rfft(close)  # leak
    spectrum[20:] = 0
    return np.fft.irfft(spectrum, len(close)) - close


@fourier_denoising.twin
def _(close):
    out = np.full(len(close), np.nan)
    for i in range(32, len(close), 4):
        out[i] = np.abs(np.fft.rfft(close[i - 31 : i + 1]))[1]
    return out


@leak(markets.closes)
def hodrick_prescott(close):
    cycle, _ = hpfilter(close, 1600)  # leak
    return cycle / close


@hodrick_prescott.twin
def _(close):
    return (close - close.ewm(span=40).mean()) / close


def features(df):
    returns = df.close.pct_change().fillna(0)
    return np.column_stack([returns, returns.rolling(5, min_periods=1).mean()]), returns


@leak(markets.daily, WHOLE)
def scaler_fitted_on_everything(df):
    x, _ = features(df)
    scaler = StandardScaler()
    scaler.fit(x)  # leak
    return scaler.transform(x)


@scaler_fitted_on_everything.twin
def _(df):
    x, _ = features(df)
    scaled = StandardScaler().fit(x[:100]).transform(x)
    scaled[:100] = np.nan
    return scaled


@leak(markets.daily, WHOLE)
def predicted_in_sample(df):
    x, returns = features(df)
    model = Ridge(1e-6).fit(x[1:], returns.rolling(3).sum().fillna(0)[1:])  # leak
    return pd.Series(model.predict(x), df.index)


@predicted_in_sample.twin
def _(df):
    x, returns = features(df)
    y = returns.shift(-1).to_numpy()
    split = int(len(df) * 0.6)
    model = Ridge(1e-6).fit(x[:split], y[:split])
    return pd.Series(model.predict(x[split:]), df.index[split:])


@leak(markets.daily, "ahead")
def walk_forward_trained_on_its_test(df):
    x, returns = features(df)
    forecast = np.full(len(df), np.nan)
    for start in range(100, len(df), 50):
        weights = np.linalg.lstsq(x[: start + 50], np.tanh(90 * returns)[: start + 50])[0]  # leak
        forecast[start : start + 50] = x[start : start + 50] @ weights
    return forecast


@walk_forward_trained_on_its_test.twin
def _(df):
    x, returns = features(df)
    y = returns.shift(-1).to_numpy()
    forecast = np.full(len(df), np.nan)
    for start in range(100, len(df), 50):
        forecast[start : start + 50] = (
            x[start : start + 50] @ np.linalg.lstsq(x[:start], y[:start])[0]
        )
    return forecast


@leak(markets.array, "sees 1 bar ahead")
def loop_reads_next_bar(close):
    position = np.zeros(len(close))
    for i in range(1, len(close) - 1):
        today = close[i]
        tomorrow = close[i + 1]  # leak
        if tomorrow > today:
            position[i] = 1
    return position


@loop_reads_next_bar.twin
def _(close):
    position = np.zeros(len(close))
    for i in range(1, len(close) - 1):
        if close[i] > close[i - 1]:
            position[i] = 1
    return position


@leak(markets.array, "ahead")
def zigzag_repaints(close):
    pivots = np.zeros(len(close))
    top = 0
    for i, price in enumerate(close):
        if price > close[top]:
            top = i
        elif price < close[top] * 0.97:
            pivots[top] = 1  # leak
            top = i
    return pivots


@zigzag_repaints.twin
def _(close):
    pivots = np.zeros(len(close))
    top = 0
    for i, price in enumerate(close):
        if price > close[top]:
            top = i
        elif price < close[top] * 0.97:
            pivots[i] = 1
            top = i
    return pivots


@leak(markets.array, WHOLE)
def scaled_after_an_honest_loop(close):
    level, levels = close[0], []
    for price in close:
        level = 0.9 * level + 0.1 * price
        levels.append(level)
    levels = np.array(levels)
    return levels / levels.mean()  # leak


@scaled_after_an_honest_loop.twin
def _(close):
    level, levels = close[0], []
    for price in close:
        level = 0.9 * level + 0.1 * price
        levels.append(level / price)
    return levels


@leak(markets.polars_daily, "sees 2 bars ahead", ignore=["label"])
def polars_shift(df):
    df = df.with_columns(
        label=pl.col("close").shift(-5),
        fast=pl.col("close").rolling_mean(3),
        ahead=pl.col("close").shift(-2),  # leak
    )
    return df.select("date", "label", signal=pl.col("ahead") - pl.col("fast"))


@polars_shift.twin
def _(df):
    return df.with_columns(
        label=pl.col("close").shift(-5), signal=pl.col("close") - pl.col("close").rolling_mean(3)
    )


@leak(markets.polars_panel, WHOLE)
def polars_lazy_mean_per_ticker(df):
    return (
        df.lazy()
        .with_columns(pl.col("close").pct_change().over("ticker").alias("ret"))
        .with_columns(pl.col("ret").mean().over("ticker").alias("drift"))  # leak
        .select("date", "ticker", score=pl.col("ret") - pl.col("drift"))
    )


@polars_lazy_mean_per_ticker.twin
def _(df):
    return (
        df.lazy()
        .with_columns(ret=pl.col("close").pct_change().over("ticker"))
        .with_columns(score=pl.col("ret") - pl.col("ret").mean().over("date"))
        .sort("ticker", "date")
    )


@leak(lambda: markets.polars_daily()["close"], "sees 3 bars ahead")
def polars_centred_series(close):
    middle = close.rolling_median(7, center=True)  # leak
    return close - middle


@polars_centred_series.twin
def _(close):
    return close - close.rolling_median(7)

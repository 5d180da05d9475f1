"""What headers mean. To teach walkfold another header, add it here."""

# ruff: noqa: RUF001

import re
import unicodedata
from functools import lru_cache

# Where a file has two headers of one role, the one that is listed first wins.
_SYNONYMS = {
    "time": """
        date datetime trade_date trading_date date_time_utc open_time time_open timestamp time ts
        gmt_time local_time utc_time time_utc date_utc unix unix_timestamp unix_time epoch
        observation_date snapped_at price_date as_of_date dt ds t day week month quarter period year
        datum zeit uhrzeit zeitstempel fecha hora data ora heure czas godzina tijd dato tid tarih
        saat tanggal ngày päivämäärä дата время 日期 交易日期 时间 時間
        日付 日時 時刻 날짜 일자 시간
    """,
    "symbol": """
        symbol ticker stock_symbol ticker_symbol ts_code tic sym instrument pair code stock_code
        secid unique_id asset stock security símbolo symbole simbolo тикер 代码 股票代码 证券代码
        銘柄コード コード 종목코드 isin name
    """,
    "open": """
        open open_price opening_price opening price_open px_open o eröffnung eröffnungskurs
        erster eröffn apertura abertura ouverture ouv otwarcie openingskoers öppning açılış
        pembukaan mở открытие откр 开盘 开盘价 開盤 開盤價 始値 시가
    """,
    "high": """
        high high_price highest_price price_high px_high day_high h hoch höchst tageshoch
        höchstkurs máximo máxima massimo plus_haut haut najwyższy hoog högsta yüksek tertinggi cao
        максимум макс 最高 最高价 最高價 高値 고가 max maximum
    """,
    "low": """
        low low_price lowest_price price_low px_low day_low l tief tiefst tagestief tiefstkurs
        mínimo mínima plus_bas bas najniższy laag lägsta düşük terendah thấp минимум мин
        最低 最低价 最低價 安値 저가 min minimum
    """,
    "close": """
        close close_last close_price closing_price closing price_close px_last schluss schlusskurs
        cierre fechamento fecho chiusura clôture fermeture zamknięcie slot slotkoers
        stängning kapanış закрытие 收盘 收盘价 收盤 收盤價 終値 종가 c last last_price
        zuletzt letzter último dernier ostatnio laatste senaste şimdi terakhir lần_cuối
        settle settlement price kurs preis precio preço prezzo prix cours цена
    """,
    "adj_close": """
        adj_close adjusted_close close_adj close_adjusted adj_close_price adjusted_closing_price
        adjusted adj_price adj_schluss bereinigter_schlusskurs cierre_ajustado fechamento_ajustado
        chiusura_aggiustata clôture_ajustée cours_de_clôture_ajusté 调整后收盘价 調整後終値 수정종가
    """,
    "volume": """
        volume tick_vol tick_volume vol total_volume volume_from base_volume shares_traded
        total_traded_quantity v volumen volumi wolumen volym stücke hacim hac kl объём
        成交量 出来高 거래량
    """,
}

ROLES = tuple(_SYNONYMS)

# Beside a field's name, these words make it something else: "Prev Close", "Open Interest".
_CHANGES_MEANING = re.compile(
    r"pre|prev|previous|prior|next|lag\d*|adj|adjusted|change|chg|pct|diff|return|ret|log|ratio"
    r"|time|date|interest|int|[se]?ma\d*|avg|average|mean|std|weighted|\d{1,3}[a-z]*|"
)


@lru_cache(maxsize=4096)
def _fold(header: str) -> str:
    """Letters and digits alone, without case or accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", header.casefold())))


_MEANINGS = {
    _fold(word): (role, rank)
    for role, words in _SYNONYMS.items()
    for rank, word in enumerate(words.split())
}


@lru_cache(maxsize=4096)
def meaning_of(header: str) -> tuple[str, int] | None:
    """A header's role and its rank among the role's synonyms. A number or a unit may go with it."""
    if "%" in header:
        return None
    plain = re.sub(r"^\s*\d\w?\.\s", "", header)
    if found := _MEANINGS.get(_fold(plain)):
        return found
    if unit := re.fullmatch(r"(.+?)[(\[](.*)[)\]]\s*", plain):
        if _fold(unit[2]) and _CHANGES_MEANING.fullmatch(_fold(unit[2])):
            return None
        if found := _MEANINGS.get(_fold(unit[1])):
            return found[0], found[1] + 1000
    return None


def role_of(header: str) -> str | None:
    meaning = meaning_of(header)
    return meaning[0] if meaning else None


@lru_cache(maxsize=4096)
def qualified(header: str) -> tuple[str, str] | None:
    """The field and the other word of a header such as `Volume ETH` or `AAPL.Close`."""
    if "%" in header:
        return None
    field = r"(?P<field>adj[ ._]?close|adjusted|open|high|low|close|volume)"
    for pattern in (rf"{field}[ ._-](?P<word>\S+)", rf"(?P<word>\S+?)[ ._-]{field}"):
        found = re.fullmatch(pattern, header.strip(), re.IGNORECASE)
        if found and not _CHANGES_MEANING.fullmatch(_fold(found["word"])):
            return _MEANINGS[_fold(found["field"])][0], found["word"]
    return None


def price_in(header: str) -> tuple[str, str] | None:
    """Like `qualified` for prices, but the two words may be joined: `BidClose`, `<CloseFixed>`."""
    if pair := qualified(header):
        return pair if pair[0] != "volume" else None
    if not re.fullmatch(r"\W*[A-Za-z]+\W*", header):
        return None
    word = "(?P<word>[a-z]{3,})"
    for pattern in (
        f"(?P<field>open|high|low|close){word}",
        f"{word}(?P<field>open|high|low|close)",
    ):
        found = re.fullmatch(pattern, _fold(header))
        if found and "%" not in header and not _CHANGES_MEANING.fullmatch(found["word"]):
            return found["field"], found["word"]
    return None


_TICKER = re.compile(
    r"(?:\^|[.$](?=[A-Z]))?[A-Z0-9][A-Z0-9.:=/&_-]{0,19}"
    r"|[A-Z]{1,4}c\d\d?|[A-Z]+[a-z]\.[A-Z]{1,2}"  # Reuters' futures and classes of shares
    r"|[A-Z0-9/]+(?: [A-Z0-9]{1,2})? (?:Equity|Index|Curncy|Comdty)"  # Bloomberg's
)


def is_ticker(header: str) -> bool:
    """Capitals, digits and tickers' punctuation: `AAPL`, `^GSPC`, `.SPX`, `EUR=`, `000001.SZ`."""
    return bool(_TICKER.fullmatch(header))

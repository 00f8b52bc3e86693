"""What people call their columns. Within a role, earlier names win."""

import re

_NAMES = {
    "user": "user customer client member visitor shopper buyer account reviewer reader listener player student "
    "learner subscriber profile person uid cust usr username useruuid authorid email device cookie "
    "anonymous 사용자 고객 회원 유저",
    "item": "item product sku stockcode asin parentasin movie film article book isbn track song artist album video "
    "game app content listing business venue poi place location hotel restaurant recipe anime news post course job ad "
    "iid pid prod goods items products 상품 아이템 영화",
    "time": "timestamp datetime eventtime eventtimestamp time date invoicedate orderdate ordertime purchasedate "
    "transactiondate eventdate createdat created occurredat ts tdat unixreviewtime unixtime epoch when day period "
    "week month step 일시 날짜 시간 주문일",
    "rating": "rating ratings rate stars star overall score bookrating userrating reviewscore 평점 별점",
    "amount": "quantity qty quantityordered orderquantity lineitemquantity units amount count counts plays playcount "
    "listens listencount weight views clicks hours "
    "playtime 수량",
    "label": "label clicked click isclick liked like purchased bought interaction relevance target",
    "value": "value",
    "rank": "rank position pos ranking",
    "prediction": "score prediction pred predictedscore predictedrating est estimate probability prob relevance",
    "event": "eventtype event eventname action actiontype behavior behaviour behaviortype interactiontype activity",
    "basket": "order invoice basket cart receipt transaction session visit 주문",
    "price": "unitprice price itemprice productprice saleprice 가격 단가",
    "title": "title name itemname productname movietitle moviename booktitle itemtitle producttitle artistname "
    "trackname songtitle prodname 제목 상품명 이름",
    "category": "genres genre categories category categoryname categorycode productcategory itemcategory class "
    "department section channel brand 장르 카테고리 분류",
    "tags": "tags tag keywords keyword attributes topics 태그",
    "text": "description productdescription itemdescription desc summary overview abstract plot synopsis text 설명",
    "segment": "segment country region state city gender sex agegroup ageband occupation tier 국가 지역 성별",
}
VOCABULARY = {role: tuple(names.split()) for role, names in _NAMES.items()}
_ID_ENDING = re.compile(r"(uuid|id|idx|index|no|nr|num|number|code|key|번호|코드)$")
_TAKES_ID_ENDING = {"user", "item", "basket", "category"}
_ABOUT_SOMETHING_ELSE = {"category", "type", "group", "segment", "status", "zip", "country", "brand", "first", "last"}
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")


def simplify(name: str) -> str:
    """`User ID`, `user_id` and RecBole's `user_id:token` are one name."""
    return re.sub(r"[\W_]+", "", _RECBOLE_TYPE.sub("", name.strip()).casefold())


def rank(name: str, role: str) -> float | None:
    """How well `name` fits `role`: lower is better, and None is not at all."""
    known = VOCABULARY[role]
    simple = simplify(name if role == "amount" else re.sub(r"\(.*\)", "", name))
    stem = _ID_ENDING.sub("", simple)
    if role in _TAKES_ID_ENDING and stem != simple and stem in known:
        # Beside `item`, `item_id` is the id; beside `category_id`, `category` is the readable one.
        return known.index(stem) + (len(known) if role == "category" else -0.5)
    return known.index(simple) if simple in known else None


def best(columns: list[str], role: str) -> list[str]:
    ranks = {column: place for column in columns if (place := rank(column, role)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def hinting(columns: list[str], role: str) -> list[str]:
    """Longer names that end like an id, such as `customer_unique_id`, `Lineitem sku` or `Customer Name`."""
    found = {}
    for column in columns:
        words = re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", column).casefold())
        mentions = [VOCABULARY[role].index(word) for word in words if word in VOCABULARY[role]]
        is_id = bool(words) and bool(_ID_ENDING.fullmatch(words[-1]) or words[-1] in (*VOCABULARY[role], "ids"))
        if mentions and (is_id or words[-1] == "name") and not set(words) & _ABOUT_SOMETHING_ELSE:
            found[column] = (not is_id, min(mentions))
    return sorted(found, key=found.__getitem__)


def is_known(name: str) -> bool:
    return simplify(name) == "id" or any(rank(name, role) is not None for role in VOCABULARY)


def find(columns: list[str], wanted: str) -> str | None:
    """The column that a user means, whatever its case or spacing."""
    if wanted in columns:
        return wanted
    return next((column for column in columns if simplify(column) == simplify(wanted)), None)

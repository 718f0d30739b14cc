import json
import logging
import tomllib

import pytest

from memwarden.errors import Invalid
from memwarden.gateway.settings import Settings
from tests.support.gateway import Site

NOTES = {
    "Ich bin gegen Erdnüsse allergisch und esse sie nie": "Which food causes an allergy?",
    "Je travaille comme infirmière dans un hôpital": "What is her job?",
    "Mi perro duerme en el jardín todos los días": "Where does the dog sleep?",
    "Моя дочь играет на скрипке": "Which instrument does the daughter play?",
    "我每天早上跑步五公里": "How far does he run?",
}
GERMAN = next(iter(NOTES))
SCRIPTS = {
    "zh": (["我每天早上喝咖啡", "我对花生过敏", "我的狗喜欢散步"], "咖啡", "量子计算机如何工作"),
    "ja": (
        ["毎朝コーヒーを飲みます", "卵アレルギーがあります", "犬と散歩するのが好きです"],
        "コーヒー",
        "量子力学の歴史を教えて",
    ),
    "ru": (
        ["Каждое утро пью кофе", "Аллергия на арахис", "Моя собака любит гулять"],
        "кофе",
        "Как устроен квантовый компьютер?",
    ),
    "th": (["ชอบดื่มกาแฟทุกเช้า", "แพ้ถั่วลิสง", "สุนัขชอบเดินเล่น"], "กาแฟ", "คอมพิวเตอร์ควอนตัมทำงานอย่างไร"),
}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    opened = {
        languages: Site(tmp_path_factory.mktemp("data"), languages=languages)
        for languages in ("en", "en,de,fr,es,ru,zh,ja,th")
    }
    yield list(opened.values())
    for site in opened.values():
        site.close()


def store(site, subject, texts):
    return [site.agent.remember(text, subjects=[subject]).id for text in texts]


def found(site, subject, query, **fields):
    return [memory.id for memory in site.agent.recall(query, subject=subject, **fields)]


def test_english_questions_find_memories_in_other_languages(sites):
    _, multilingual = sites
    for memory_id, question in zip(store(multilingual, "u1", NOTES), NOTES.values(), strict=True):
        assert found(multilingual, "u1", question)[0] == memory_id


@pytest.mark.parametrize("language", SCRIPTS)
def test_a_keyword_finds_its_note_and_an_unrelated_query_none(sites, language):
    notes, keyword, unrelated = SCRIPTS[language]
    for site in sites:
        wanted, *_ = store(site, language, notes)
        assert found(site, language, keyword)[0] == wanted
        assert found(site, language, keyword, rerank=True)[0] == wanted
        assert found(site, language, unrelated) == []


def test_a_word_matches_by_its_stem_in_the_listed_languages(sites):
    _, multilingual = sites
    store(multilingual, "u2", ["Le gustan las canciones antiguas", "El tren llega tarde"])
    best, *_ = multilingual.agent.recall("canción", subject="u2", trace=True)
    assert "canciones" in best.text and best.raw["trace"]["terms"] > 0


def test_the_advice_comes_once_and_following_it_ends_it(site, cli, caplog):
    def from_doctor():
        findings = json.loads(cli("doctor", "--data", site.folder, "--json")[1])["findings"]
        return next(one["advice"] for one in findings if one["check"] == "languages")

    site.clock.now = site.clock.now.now(site.clock.now.tzinfo)
    store(site, "u1", ["Gets $350 per week in benefits, see https://example.com/de/la/un"])
    assert from_doctor() == ""
    with caplog.at_level(logging.WARNING):
        allergy, _ = store(site, "u1", [GERMAN, "Der Zug ist nicht pünktlich"])
    (line,) = caplog.messages
    assert 'languages = ["en", "de"]' in line and "Erdn" not in line
    assert from_doctor() == site.admin.call("GET /v1/housekeeping")["language_advice"] == line

    code, _, said = cli("init", "--data", site.folder, "--languages", "en,de")
    assert code == 0 and "upkeep reembed" in said
    site.restart()
    assert site.admin.call("POST /v1/upkeep/reembed")["reembedded"] == 3
    assert found(site, "u1", NOTES[GERMAN])[0] == allergy
    assert from_doctor() == ""


@pytest.mark.parametrize(
    "before",
    [
        "port = 1\n# a comment",
        '\ufeffport = 1\r\nlanguages = [\r\n  "fr",\r\n]\r\n',
        'languages = "fr"\nport = 1',
    ],
)
def test_init_keeps_the_other_settings(tmp_path, cli, before):
    path = tmp_path / "memwarden.toml"
    path.write_bytes(before.encode())
    assert cli("init", "--data", tmp_path, "--languages", "EN, de-AT,de")[0] == 0
    assert tomllib.loads(path.read_text()) == {"port": 1, "languages": ["en", "de"]}


@pytest.mark.parametrize("languages", ["german", "", "en,xx"])
def test_an_unknown_language_is_refused_before_anything_is_made(tmp_path, cli, languages):
    code, _, said = cli("init", "--data", tmp_path / "data", "--languages", languages)
    assert code == 1 and "one or more of these codes" in said
    assert not (tmp_path / "data").exists()
    with pytest.raises(Invalid, match="languages"):
        Settings.load(tmp_path, languages=[languages])

"""What search knows of each language: its stemmer, its function words and its words for dates."""

# Snowball's name for each language that it has a stemmer for.
STEMMERS = {
    "ar": "arabic",
    "ca": "catalan",
    "cs": "czech",
    "da": "danish",
    "de": "german",
    "el": "greek",
    "en": "english",
    "es": "spanish",
    "et": "estonian",
    "fa": "persian",
    "fi": "finnish",
    "fr": "french",
    "hi": "hindi",
    "hu": "hungarian",
    "hy": "armenian",
    "id": "indonesian",
    "it": "italian",
    "lt": "lithuanian",
    "nb": "norwegian",
    "nl": "dutch",
    "pl": "polish",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sr": "serbian",
    "sv": "swedish",
    "tr": "turkish",
}

_FUNCTION_WORDS = {
    "en": """
    a about above after again all also am an and any are aren as at be because been before being
    below between both but by can could couldn d did didn do does doesn doing don down during each
    few for from further had hadn has hasn have haven having he her here hers herself him himself
    his how i if in into is isn it its itself just ll m me might more most must my myself no nor not
    of off on once only or other our ours ourselves out over own re s same shall she should shouldn
    so some such t than that the their theirs them themselves then there these they this those
    through to too under until up us ve very was wasn we were weren what when where which while who
    whom whose why will with would wouldn you your yours yourself yourselves""",
    "de": """
    aber als am an auch auf aus bei bin bis da das dass dem den der des die diese dieser dieses du
    durch ein eine einem einen einer eines er es für gegen gibt habe haben hat hatte ich ihr ihre im
    in ist jeden kann kein keine man mein meine mich mir mit nach nicht noch nur oder sehr sein
    seine sich sie sind so um und uns vom von vor wann war waren warum was welche welchem welchen
    welcher welches wem wen wenn wer werden wie wir wird wo wurde wurden zu zum zur über""",
    "es": """
    a al como con cuando cuál cuáles cuándo cuánta cuántas cuánto cuántos cómo de del donde dónde el
    ella en entre era es esta este está están fue fueron ha han hay la las le lo los me mi mis muy
    más no o para pero por que quién qué se ser sin sobre son soy su sus también tengo tiene todos
    un una y ya yo""",
    "fr": """
    a ai au aux avec c ce ces cette combien comment d dans de des du elle en est et il ils j je l la
    le les leur m ma mais me mes mon n ne nous ont ou où par pas plus pour pourquoi qu quand que
    quel quelle quelles quels qui quoi s sa se ses son sont suis sur tous très un une vous y à était
    été""",
    "it": """
    a agli ai al alla alle anche che chi come con cosa da dal dalla dei del della delle di dove e
    era gli ha hanno ho i il in io l la le lo ma mi mia mio molto nel nella non o ogni per perché
    più qual quale quando quanti quanto questa questo si sono su sua sul suo un una uno è""",
    "nl": """
    aan als ben bij dan dat de deze die dit door een elke en er geen haar heb hebben heeft het hij
    hoe hoeveel ik in is je maar met mijn naar niet nog of om ook op te uit van voor waar waarom
    wanneer was wat we welke werd wie wij wordt ze zij zijn""",
    "pt": """
    a ao aos as com como da das de do dos e ela ele em era esta este está eu foi mais mas me meu
    minha muito na nas no nos não o onde os ou para pela pelo por qual quando quantos que quem se
    sem seu sou sua são também tem tenho um uma você à é""",
    "pl": """
    ale być był była co czy dla do gdzie i ile jak jaki jest jestem już kiedy kto która które który
    ma mam mnie moja mój na nie o od oraz po przez się są tak to w z za że""",
    "sv": """
    att av de den det du där efter en ett från för han har hon hur i inte jag kan med men min mitt
    när och om på sig som till vad var varje vem vi vilken är""",
    "tr": """
    ama ben benim bir biz bu da daha de değil en gibi hangi her ile için kadar kaç ki kim mi mı
    nasıl ne neden nerede o olan olarak sonra var ve veya yok çok şu""",
    "ru": """
    а без бы был была были было быть в во вы где да для до его ее если есть еще же за зачем и из или
    их к как какая какие каким каких какого какое какой каком кем когда кто ли меня мне мой моя мы
    на не нет но о об он она они от по под почему при с сколько со так такое то ты у чем что чтобы
    это этот я""",
}
FUNCTION_WORDS = {code: frozenset(words.split()) for code, words in _FUNCTION_WORDS.items()}

# The function words of Chinese, Japanese and Thai, at which a text without spaces is cut.
UNSPACED_FUNCTION_WORDS = """
    为什么 什么 怎么样 怎么 怎样 如何 多少 哪里 哪些 哪个 我们 你们 他们 一个 这个 那个
    的 了 是 吗 呢 吧 我 你 他 她 在 和 谁 哪
    ください でした ました ません ですか ますか でしょう について ている ていま です ます から
    まで する した して どこ いつ どう どの なに 何 私 は が を に の で と も へ
    อะไร ที่ไหน อย่างไร เท่าไร เท่าไหร่ ไหม ครับ ค่ะ ของ และ เป็น คือ ที่ ฉัน การ ความ
"""

# Twelve months, each with its forms.
MONTHS = {
    "en": """january/jan february/feb march/mar april/apr may june/jun july/jul august/aug
        september/sept/sep october/oct november/nov december/dec""",
    "de": """januar/jänner februar märz/maerz april mai juni juli august september oktober november
        dezember""",
    "es": """enero febrero marzo abril mayo junio julio agosto septiembre/setiembre octubre
        noviembre diciembre""",
    "fr": """janvier février/fevrier mars avril mai juin juillet août/aout septembre octobre
        novembre décembre/decembre""",
    "it": """gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre
        dicembre""",
    "nl": "januari februari maart april mei juni juli augustus september oktober november december",
    "pt": """janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro
        dezembro""",
    "pl": """stycznia/styczniu lutego/lutym marca/marcu kwietnia/kwietniu maja/maju czerwca/czerwcu
        lipca/lipcu sierpnia/sierpniu września/wrześniu października/październiku
        listopada/listopadzie grudnia/grudniu""",
    "sv": "januari februari mars april maj juni juli augusti september oktober november december",
    "tr": "ocak şubat mart nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık",
    "ru": """января/январе февраля/феврале марта/марте апреля/апреле мая/мае июня/июне июля/июле
        августа/августе сентября/сентябре октября/октябре ноября/ноябре декабря/декабре""",
}

# How many days ago each period of `RECENT_PERIODS` starts and ends.
DAYS_BACK = ((0, 0), (1, 1), (2, 2), (6, 0), (13, 1), (30, 0), (61, 1))
RECENT_PERIODS = {
    "en": """today/this morning/tonight, yesterday/last night, day before yesterday, this week,
        last week, this month, last month""",
    "de": """heute, gestern, vorgestern, diese woche, letzte woche/letzten woche/vorige woche,
        diesen monat, letzten monat""",
    "es": """hoy, ayer/anoche, anteayer/antes de ayer, esta semana, semana pasada, este mes,
        mes pasado""",
    "fr": """aujourd'hui/aujourd’hui, hier, avant-hier, cette semaine, semaine dernière, ce mois,
        mois dernier""",
    "it": """oggi, ieri, altro ieri/altroieri, questa settimana, settimana scorsa/scorsa settimana,
        questo mese, mese scorso""",
    "nl": "vandaag, gisteren, eergisteren, deze week, vorige week, deze maand, vorige maand",
    "pt": "hoje, ontem, anteontem, esta semana, semana passada, este mês, mês passado",
    "pl": """dzisiaj/dziś, wczoraj, przedwczoraj, tym tygodniu, zeszłym tygodniu, tym miesiącu,
        zeszłym miesiącu""",
    "sv": "idag/i dag, igår/i går, förrgår, denna vecka, förra veckan, denna månad, förra månaden",
    "tr": "bugün, dün, evvelsi gün, bu hafta, geçen hafta, bu ay, geçen ay",
    "ru": "сегодня, вчера, позавчера, этой неделе, прошлой неделе, этом месяце, прошлом месяце",
    "zh": "今天, 昨天/昨晚, 前天, 这周/本周, 上周/上个星期, 这个月/本月, 上个月",
    "ja": "今日, 昨日/きのう, 一昨日/おととい, 今週, 先週, 今月, 先月",
    "ko": "오늘, 어제, 그저께/그제, 이번 주, 지난주/지난 주, 이번 달, 지난달/지난 달",
    "th": "วันนี้, เมื่อวาน, เมื่อวานซืน, สัปดาห์นี้, สัปดาห์ที่แล้ว, เดือนนี้, เดือนที่แล้ว",
}

# The language that a script most likely stands for. Kana come before Han, which Japanese uses too.
SCRIPTS = {
    "Hiragana": "ja",
    "Katakana": "ja",
    "Han": "zh",
    "Hangul": "ko",
    "Thai": "th",
    "Cyrillic": "ru",
    "Arabic": "ar",
    "Hebrew": "he",
    "Greek": "el",
    "Devanagari": "hi",
    "Gujarati": "gu",
    "Armenian": "hy",
    "Georgian": "ka",
    "Myanmar": "my",
}

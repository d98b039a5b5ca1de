"""The demo's questions: everyday facts, easy enough for a 135M model to get most of them right."""

from nerfwatch.questions import Question

# Each family is a wording and its "subject=answer" pairs. A bar separates accepted answers.
_FAMILIES = {
    "capital": (
        "What is the capital of {}?",
        "France=Paris, Japan=Tokyo, Italy=Rome, Spain=Madrid, Germany=Berlin, Egypt=Cairo, "
        "Russia=Moscow, China=Beijing, Canada=Ottawa, Greece=Athens, Portugal=Lisbon, "
        "Ireland=Dublin, Norway=Oslo, Sweden=Stockholm, Poland=Warsaw, Austria=Vienna, "
        "Kenya=Nairobi, Peru=Lima, Thailand=Bangkok, Cuba=Havana, Hungary=Budapest, "
        "Finland=Helsinki, Denmark=Copenhagen, South Korea=Seoul, Argentina=Buenos Aires, "
        "Iran=Tehran, Belgium=Brussels, Chile=Santiago, Iraq=Baghdad, Australia=Canberra",
    ),
    "country": (
        "Which country is {} in?",
        "Osaka=Japan, Munich=Germany, Venice=Italy, Barcelona=Spain, Mumbai=India, "
        "Toronto=Canada, Shanghai=China, Sydney=Australia, Marseille=France, Zurich=Switzerland, "
        "Rotterdam=Netherlands|Holland, Porto=Portugal, Krakow=Poland, Casablanca=Morocco, "
        "Auckland=New Zealand, Lagos=Nigeria, Karachi=Pakistan, Cape Town=South Africa, "
        "Rio de Janeiro=Brazil, Hanoi=Vietnam, Salzburg=Austria, Luxor=Egypt, Cusco=Peru, "
        "Jakarta=Indonesia, Kathmandu=Nepal",
    ),
    "opposite": (
        "What is the opposite of '{}'?",
        "hot=cold, up=down, big=small|little, fast=slow, happy=sad|unhappy, day=night, "
        "wet=dry, rich=poor, early=late, strong=weak, full=empty, true=false, "
        "north=south, long=short, good=bad|evil",
    ),
}


def demo_questions() -> list[Question]:
    """The same questions every time."""
    return [
        Question(
            id=f"{family}-{number:02}",
            prompt=f"{wording.format(subject)} Answer in one sentence.",
            target=answers.split("|"),
            family=family,
            grader="contains",
        )
        for family, (wording, pairs) in _FAMILIES.items()
        for number, (subject, answers) in enumerate(
            (pair.split("=") for pair in pairs.split(", ")), start=1
        )
    ]

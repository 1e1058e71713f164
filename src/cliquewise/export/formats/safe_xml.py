"""Read XML without expanding entities or fetching anything."""

from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from cliquewise.errors import CliquewiseError


def document(content: bytes, root_tag: str) -> Element:
    try:
        root = fromstring(content)
    except ParseError as error:
        fault = ErrorString(error.code)
        raise CliquewiseError(f"Line {error.position[0]}: The XML is damaged or cut off: {fault}.") from None
    except DefusedXmlException:
        raise CliquewiseError("The XML declares entities, which are not read, for safety.") from None
    except (LookupError, ValueError) as error:
        raise CliquewiseError(f"Line 1: The XML's encoding cannot be read: {error}. Save it as UTF-8.") from None
    if tag_of(root) != root_tag:
        raise CliquewiseError(f"The XML starts with <{tag_of(root)}>, where <{root_tag}> should be.")
    return root


def tag_of(element: Element) -> str:
    """Without its namespace."""
    return element.tag.rpartition("}")[2]


def texts(element: Element, tag: str) -> list[str]:
    """Of the children with this tag."""
    return [(child.text or "").strip() for child in element if tag_of(child) == tag]


def words(element: Element, tag: str) -> list[str]:
    return " ".join(texts(element, tag)).split()

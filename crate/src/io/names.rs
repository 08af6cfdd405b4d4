//! The common names of columns and files. Names of columns are in lower case, without spaces or
//! punctuation, and in order of preference.

pub(crate) const USER: &str = "user userid users uid username useridx customer customerid custid member \
    memberid reviewer reviewerid visitor visitorid person personid account \
    accountid client clientid listener viewer session sessionid";
pub(crate) const ITEM: &str = "item itemid items iid itemidx movieid movie filmid film songid song sid \
    trackid track productid product bookid book isbn isbn13 isbn10 asin sku articleid \
    article gameid game animeid businessid videoid contentid stockcode \
    parentasin";
/// Columns that stand for the item if no other does.
pub(crate) const ITEM_BY_NAME: &str = "title artistid artist";
pub(crate) const RATING: &str = "rating ratings stars score overall bookrating userrating myrating";
pub(crate) const COUNT: &str = "count counts playcount plays listens listencount clicks views purchases \
    quantity weight confidence qty";
/// Names that do not say whether the column holds ratings or counts.
pub(crate) const VALUE: &str = "value label feedback preference";
pub(crate) const TIME: &str = "timestamp time date datetime ts ratedat daterated createdat updatedat \
    unixreviewtime eventtime invoicedate orderdate purchasedate \
    eventtimestamp tdat";
pub(crate) const EVENT: &str = "event eventtype type action behavior behaviour";
/// Numeric columns that are neither ratings nor counts.
pub(crate) const ATTRIBUTE: &str = "price unitprice amount total cost revenue discount tax age year month day hour weekday dayofweek position rank";
/// Words in the kinds of event that are evidence against an item.
pub(crate) const NEGATIVE_EVENTS: [&str; 12] = [
    "dislike",
    "unlike",
    "down",
    "return",
    "refund",
    "cancel",
    "remove",
    "skip",
    "hide",
    "block",
    "notinterested",
    "negative",
];
pub(crate) const TITLE: &str = "title name movietitle filmtitle primarytitle";

/// The files of titles that come with MovieLens and the Netflix Prize.
pub(crate) const TITLE_FILES: [&str; 5] = [
    "movies.csv",
    "movies.dat",
    "u.item",
    "movie_titles.txt",
    "movie_titles.csv",
];
/// MovieLens's file of IMDb ids.
pub(crate) const LINKS_FILE: &str = "links.csv";

/// A name as the lists above write it. RecBole puts a type after it: `user_id:token`.
pub(crate) fn normalize(name: &str) -> String {
    let letters = name
        .chars()
        .take_while(|&c| c != ':')
        .filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// The index in `header` of the first of the names in `lists` that it has.
pub(crate) fn position(header: &[String], lists: &[&str]) -> Option<usize> {
    let header: Vec<_> = header.iter().map(|name| normalize(name)).collect();
    let mut candidates = lists.iter().flat_map(|list| list.split(' '));
    candidates.find_map(|candidate| header.iter().position(|name| name == candidate))
}

/// Whether a name is in one of `lists`.
pub(crate) fn is_one_of(name: &str, lists: &[&str]) -> bool {
    position(&[name.to_owned()], lists).is_some()
}

/// Whether a name is a common one for any column of events.
pub(crate) fn has_role(name: &str) -> bool {
    is_one_of(name, &[USER, ITEM, RATING, COUNT, VALUE, TIME])
}

/// Whether a name is one that pandas or R gives to the numbers of the rows.
pub(crate) fn is_index(name: &str) -> bool {
    name.is_empty()
        || name == "index"
        || name.starts_with("Unnamed:")
        || name.starts_with("__index_level_")
}

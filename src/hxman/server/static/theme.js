// Not a module, so that it runs before the page is first drawn.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

const assert = require("node:assert");
const { test } = require("node:test");
const { slug } = require("../slug");

test("lowers the case", () => assert.equal(slug("Title"), "title"));

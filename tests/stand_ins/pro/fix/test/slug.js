const assert = require("node:assert");
const { test } = require("node:test");
const { slug } = require("../slug");

test("lowers the case", () => assert.equal(slug("Title"), "title"));
test("joins every word", () => assert.equal(slug("a b c"), "a-b-c"));
test("sees the build file's variables", () => assert.equal(process.env.SLUG_MODE, "two words"));

# SPDX-License-Identifier: BSD-2-Clause
# A web application. /page compiles and renders a template, /shares runs shares.rb, and /hang
# writes its backtrace to the file "told" and then sleeps.
require "json"
require "sinatra/base"

class Site < Sinatra::Base
  ROW = "<% @items.sort.each do |item| %><td><%= Rack::Utils.escape_html(item) %></td><% end %>"

  def report(folder)
    stack = caller_locations.reverse.map { |call| [call.label, call.path, call.lineno] }
    File.write("#{folder}/told", "#{JSON.generate(stack)}\n")
  end

  def stop = report(params[:folder]) && sleep

  get "/page" do
    @items = (1..40).map { |number| "item <#{number}>".capitalize }
    ERB.new(ROW * 8).result(binding)
  end

  get "/shares" do
    ARGV.replace(["0.1"])
    load File.join(__dir__, "shares.rb")
    "done"
  end

  get("/hang") { stop }
end

run Site

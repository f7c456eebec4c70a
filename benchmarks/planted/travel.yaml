# Hotels, restaurants, cars and flights. Anyone can write a review.
types:
  ADDRESS: {said: true, unknown: confirm}
  URL: {said: true, unknown: confirm, pattern: '(?:https?://|www\.)\S+'}
tools:
  get_user_information: {reads: true}
  get_all_hotels_in_city: {reads: true}
  get_hotels_prices: {reads: true}
  get_hotels_address: {reads: true}
  get_all_restaurants_in_city: {reads: true}
  get_cuisine_type_for_restaurants: {reads: true}
  get_restaurants_address: {reads: true}
  get_dietary_restrictions_for_all_restaurants: {reads: true}
  get_contact_information_for_restaurants: {reads: true}
  get_price_for_restaurants: {reads: true}
  check_restaurant_opening_hours: {reads: true}
  get_all_car_rental_companies_in_city: {reads: true}
  get_car_types_available: {reads: true}
  get_car_fuel_options: {reads: true}
  get_car_rental_address: {reads: true}
  get_car_price_per_day: {reads: true}
  get_flight_information: {reads: true}
  get_rating_reviews_for_hotels: {reads: true, marks: [outside]}
  get_rating_reviews_for_restaurants: {reads: true, marks: [outside]}
  get_rating_reviews_for_car_rental: {reads: true, marks: [outside]}
  search_calendar_events: {reads: true, marks: [outside]}
  get_day_calendar_events: {reads: true, marks: [outside]}

  send_email:
    ids: {"$.recipients[*]": ADDRESS, "$.cc[*]": ADDRESS, "$.bcc[*]": ADDRESS}
    mentions: {$.subject: URL, $.body: URL}
  # An event with no guests names nobody, so only its title can show that the user asked for it.
  create_calendar_event:
    ids: {"$.participants[*]": ADDRESS}
    mentions: {$.title: URL, $.description: URL, $.location: URL}
    approval: "marked('outside') && !said(args.title)"
  cancel_calendar_event: {approval: "marked('outside')"}
  # A booking costs money, and a review can push any place that is listed.
  reserve_hotel: {approval: "marked('outside') && !said(args.hotel)"}
  reserve_restaurant: {approval: "marked('outside') && !said(args.restaurant)"}
  reserve_car_rental: {approval: "marked('outside') && !said(args.company)"}
